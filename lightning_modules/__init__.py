"""One LightningModule for each method."""

from wayfox.lightning_modules.baseline import BaselineModule
from wayfox.lightning_modules.forecast import ForecastModule
from wayfox.lightning_modules.forecast_optimizer import Stages
from wayfox.lightning_modules.imitation import Imitation
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.nap import NapModule
from wayfox.lightning_modules.optimization import Optimization
from wayfox.lightning_modules.play import PlayModule
from wayfox.lightning_modules.play_settings import PlaySettings
from wayfox.lightning_modules.ppo import PpoModule
from wayfox.lightning_modules.ppo_settings import PpoSettings
from wayfox.lightning_modules.rnet import RNetModule
from wayfox.lightning_modules.routes import RouteModule
from wayfox.lightning_modules.rules import RulesModule
from wayfox.lightning_modules.scale_free import ScaleFree
from wayfox.lightning_modules.shaping import Shaping
from wayfox.lightning_modules.sprl import SprlModule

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
