"""Acting in environments: playing whole episodes, and collecting steps to train on."""

from wayfox.rollouts.collecting import Collector, Rollout
from wayfox.rollouts.episodes import Episode, Player, Start
from wayfox.rollouts.making import EnvMaker

__all__ = ["Collector", "EnvMaker", "Episode", "Player", "Rollout", "Start"]
