"""Plain `nn.Module`s: networks that give costs, and the policies around them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wayfox.networks.forecast.costs import Forecast
from wayfox.networks.nap.advection import Advection, AdvectionActions
from wayfox.networks.nap.conv import ConvActions, ConvCosts
from wayfox.networks.nap.endpoints import EndpointFinder
from wayfox.networks.nap.planning import ForecastPolicy, PlanningPolicy
from wayfox.networks.play.network import PlayNetwork
from wayfox.networks.play.policy import PlayPolicy
from wayfox.networks.policies import ReactivePolicy, action_count, first_action
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.networks.rl.encoder import Encoder
from wayfox.networks.rl.rnet import TileRNet
from wayfox.networks.tracks.policy import RoutePolicy
from wayfox.networks.tracks.prior import Habits

if TYPE_CHECKING:
    from wayfox.networks.nap.resnet import ResNetActions, ResNetCosts

__all__ = [
    "ActorCritic",
    "Advection",
    "AdvectionActions",
    "ConvActions",
    "ConvCosts",
    "Encoder",
    "EndpointFinder",
    "Forecast",
    "ForecastPolicy",
    "Habits",
    "PlanningPolicy",
    "PlayNetwork",
    "PlayPolicy",
    "ReactivePolicy",
    "ResNetActions",
    "ResNetCosts",
    "RoutePolicy",
    "TileRNet",
    "action_count",
    "first_action",
]


def __getattr__(name: str) -> Any:
    """The ResNets are imported on first use, since torchvision takes seconds to load."""
    if name not in ("ResNetActions", "ResNetCosts"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.nap.resnet"), name)
