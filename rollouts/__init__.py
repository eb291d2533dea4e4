"""Acting in environments: playing whole episodes, and collecting steps to train on."""

from wayfox.rollouts.collecting import Collector, Rollout
from wayfox.rollouts.episodes import Episode, Player, Start

__all__ = ["Collector", "Episode", "Player", "Rollout", "Start"]
