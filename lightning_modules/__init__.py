"""One LightningModule for each method."""

from wayfox.lightning_modules.forecast.module import ForecastModule, Stages
from wayfox.lightning_modules.imitation.baseline import BaselineModule
from wayfox.lightning_modules.imitation.module import Imitation
from wayfox.lightning_modules.imitation.nap import NapModule
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.optimization import Optimization
from wayfox.lightning_modules.play.nap import PlayModule
from wayfox.lightning_modules.play.rules import RulesModule
from wayfox.lightning_modules.play.settings import PlaySettings
from wayfox.lightning_modules.rl.ppo import PpoModule
from wayfox.lightning_modules.rl.rnet import RNetModule
from wayfox.lightning_modules.rl.settings import PpoSettings
from wayfox.lightning_modules.rl.sprl import SprlModule
from wayfox.lightning_modules.tracks.module import RouteModule
from wayfox.reachability.weighting import ScaleFree, Shaping

__all__ = [
    "BaselineModule",
    "ForecastModule",
    "Imitation",
    "Method",
    "NapModule",
    "Optimization",
    "PlayModule",
    "PlaySettings",
    "PpoModule",
    "PpoSettings",
    "RNetModule",
    "RouteModule",
    "RulesModule",
    "ScaleFree",
    "Shaping",
    "SprlModule",
    "Stages",
]
