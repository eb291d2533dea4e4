"""One DataModule for each kind of data, and the files that demonstrations are kept in."""

from wayfox.datamodules.clips import ForecastData
from wayfox.datamodules.demonstrations import DemonstrationData, ExpertData, export_demonstrations
from wayfox.datamodules.episode_files import write_episode
from wayfox.datamodules.play.module import PlayData
from wayfox.datamodules.samples import Batch
from wayfox.datamodules.starts import RolloutData
from wayfox.datamodules.task import TaskData
from wayfox.datamodules.tracks.module import TrackData
from wayfox.datamodules.triplets import TripletData
from wayfox.envs.errors import DemonstrationError

__all__ = [
    "Batch",
    "DemonstrationData",
    "DemonstrationError",
    "ExpertData",
    "ForecastData",
    "PlayData",
    "RolloutData",
    "TaskData",
    "TrackData",
    "TripletData",
    "export_demonstrations",
    "write_episode",
]
