"""A folder of demonstrations as a task."""

from pathlib import Path

from wayfox.conf import Config
from wayfox.datamodules.batching import chunks
from wayfox.datamodules.demonstrations import moves_in, read_splits, read_test_set
from wayfox.datamodules.task import EVALUATED_TRAINING_LEVELS
from wayfox.experiments.tasks.task import Demonstrations, Task

_CHUNK_DEMONSTRATIONS = 16


class FolderTask(Task):
    """The episodes in `data.path`. The task `played` gives the environment, if there is one."""

    def __init__(self, config: Config, played: Task) -> None:
        super().__init__(config)
        self._played, self.make_env = played, played.make_env

    def demonstrations(self, trains: bool) -> Demonstrations:
        """Read the folder, and fill in `data.moves`."""
        data = self.config.data
        reading = (Path(str(data.path)), tuple(data.grid), data.cell_pixels, data.moves or 8)
        shown = read_splits(*reading) if trains else {"test": read_test_set(*reading)}
        data.moves = data.moves or max(map(moves_in, shown.values()))
        train = shown.get("train", [])[: data.levels]
        val, test = self._played.episodes(data.val_levels * trains, tell_split=True)
        val += chunks("val", shown.get("val", []), _CHUNK_DEMONSTRATIONS)
        test += chunks("test", shown["test"], _CHUNK_DEMONSTRATIONS)
        test += chunks("train", train[:EVALUATED_TRAINING_LEVELS], _CHUNK_DEMONSTRATIONS)
        return Demonstrations(train, val, test)
