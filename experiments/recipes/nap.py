"""NAP: a network gives costs, and the solver plans on them."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any, cast

import torch

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import unknown
from wayfox.conf.schema import refusing
from wayfox.datamodules import TaskData
from wayfox.datamodules.clips import ForecastSamples
from wayfox.experiments import components
from wayfox.experiments.recipes.imitation import ImitationRecipe
from wayfox.experiments.recipes.recipe import settings_of
from wayfox.experiments.reports.forecast import forecast_sections
from wayfox.experiments.reports.page import Section
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.tasks import Demonstrations, Task
from wayfox.lightning_modules import ForecastModule, Method, NapModule, RouteModule, Stages
from wayfox.networks import Forecast, ForecastPolicy, Habits, PlanningPolicy, RoutePolicy
from wayfox.solvers.arguments import BACKENDS
from wayfox.solvers.dispatch import check_triton

_STRAIGHT = (
    "In validation the learned routes did not clearly beat a straight line, so the policy's routes"
    " are straight."
)


class Nap(ImitationRecipe):
    """Trains a `PlanningPolicy` with `nap.loss`."""

    networks = {
        "advection": "wayfox.networks:Advection",
        "conv": "wayfox.networks:ConvCosts",
        "resnet18": "wayfox.networks:ResNetCosts",
    }
    reads: Sequence[str] = ("data.", "nap.")
    module_class: type[Method] = NapModule
    legend = (
        "Beside the scene are the costs that the policy predicts, on a log scale from dark for low"
        " to bright for high. Its plan is blue, and the expert's path is white where it is known."
        " A dot shows where each will be at that step."
    )

    def check(self, config: Config) -> None:
        """Refuse a back end that does not exist, or that could not be used."""
        super().check(config)
        if config.network.target == "forecast" and "forecast" not in self.networks:
            raise ConfigError("network.target=forecast goes with experiment=nap_forecast")
        backend = config.nap.backend
        if backend not in BACKENDS:
            raise ConfigError(unknown("nap.backend", backend, BACKENDS))
        if backend in ("torch", "triton") and config.nap.horizon is None:
            raise ConfigError(f"nap.backend={backend} needs a time axis, but nap.horizon is null")

    def horizon(self, config: Config) -> int | None:
        """As long as a plan."""
        return config.nap.horizon

    def model(self, config: Config) -> PlanningPolicy:
        """The network inside a planning policy."""
        data, nap, offered = config.data, config.nap, self.offered(config)
        network = self.network(config, offered, horizon=nap.horizon or 1)
        planning = (nap.horizon, nap.goal_prior, nap.cost_to_go, data.frames, offered["moves"])
        return PlanningPolicy(
            network, *planning, data.cell_pixels, nap.backend, self.endpoints(config)
        )

    def arguments(self, config: Config, trains: bool) -> dict[str, Any]:
        """`nap.loss.target`, with its arguments bound. Only training imports it, and Triton."""
        nap = config.nap
        if not trains:
            return {}
        if nap.backend == "triton":
            on_cuda = torch.cuda.is_available() and config.trainer.get("accelerator") != "cpu"
            with refusing("nap.backend=triton: "):
                check_triton(torch.device("cuda" if on_cuda else "cpu"))
        loss = components.find("nap.loss", nap.loss.target, components.LOSSES)
        return {"loss": partial(loss, **{"lam": nap.lam, "margin": nap.margin, **nap.loss.kwargs})}


class NapForecast(Nap):
    """Trains a `ForecastPolicy` in two stages. A checkpoint of the second always ranks higher."""

    networks = {"forecast": "wayfox.networks:Forecast"}
    ranked, reads = ("stage", *Nap.ranked), (*Nap.reads, "forecast.")
    module_class, uses_footage = ForecastModule, True
    legend = (
        "Beside the scene, the top row is the forecast and the middle row is what really happened."
        " The agent is left out of the forecast on purpose. The bottom row has the costs, from dark"
        " for free to bright for high. The plan is blue, and the expert's path is white where it is"
        " known. A dot shows where each will be at that step. Where the top two rows differ, the"
        " forecast is at fault. Where they agree and a hazard is dark, the costs are."
    )

    def check(self, config: Config) -> None:
        """A forecast needs a time axis."""
        super().check(config)
        if config.nap.horizon is None:
            raise ConfigError("nap.horizon=null leaves no time to forecast; use experiment=nap")
        if ":" not in config.network.target and config.network.target not in self.networks:
            raise ConfigError(
                f"network.target={config.network.target} makes no forecast; use experiment=nap"
            )

    def samples(self, config: Config, shown: Demonstrations) -> Any:
        """A clip and one of the expert's steps for each."""
        return ForecastSamples(shown.train, shown.footage, cast(int, config.nap.horizon))

    def model(self, config: Config) -> ForecastPolicy:
        """A `Forecast`, or a subclass of the user's, inside its policy."""
        nap, offered = config.nap, self.offered(config)
        network = self.network(config, offered, horizon=nap.horizon)
        if not isinstance(network, Forecast):
            raise ConfigError(
                f"network.target={config.network.target} is no Forecast; use experiment=nap"
            )
        planning = (nap.goal_prior, nap.cost_to_go, config.data.frames, offered["moves"])
        greedy, endpoints = config.forecast.greedy, self.endpoints(config)
        return ForecastPolicy(network, *planning, nap.backend, greedy, endpoints)

    def arguments(self, config: Config, trains: bool) -> dict[str, Any]:
        """Also the stages."""
        return {
            "stages": settings_of(Stages, config, "forecast"),
            **super().arguments(config, trains),
        }

    def module(self, task: Task, trains: bool) -> Method:
        """A `ForecastModule`."""
        self._keeps_prices = task.config.forecast.keep_prices
        return super().module(task, trains)

    def start_from(self, saved: Saved, module: Method) -> None:
        """Take the stored forecast, and with `forecast.keep_prices` the stored cost network too."""
        network = cast(Any, module.model).network
        new = deepcopy(network.cost_weights())
        super().start_from(saved, module)
        if not self._keeps_prices:
            with torch.no_grad():
                network.floor.zero_()
                for weight, initial in zip(network.cost_weights(), new, strict=True):
                    weight.copy_(initial)

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """The forecast's error, what would help, and the worst episodes with their forecasts."""
        own = forecast_sections(cast(ForecastModule, module), data)
        return [*own, *super().sections(task, module, data)]


class NapTracks(Nap):
    """Trains a `RoutePolicy`, whose costs also come from where earlier tracks went."""

    module_class = RouteModule

    def check(self, config: Config) -> None:
        """It needs tracks."""
        super().check(config)
        if not config.data.tracks:
            raise ConfigError("nap_tracks needs data.tracks")

    def ignored_keys(self, config: Config) -> tuple[str, ...]:
        """With no time axis, the route's loss is the only one."""
        timed = ("nap.lam", "nap.margin", "nap.loss") * (config.nap.horizon is None)
        return ("nap.goal_prior", "nap.cost_to_go", *timed)

    def horizon(self, config: Config) -> None:
        """A route runs all the way to the goal."""

    def model(self, config: Config) -> RoutePolicy:
        """The network and the habits inside their policy."""
        data, nap = config.data, config.nap
        network = self.network(config, self.offered(config), horizon=nap.horizon or 1)
        return RoutePolicy(
            network, Habits(), nap.horizon, data.frames, data.cell_pixels, nap.backend
        )

    def results(self, task: Task, module: Method) -> dict[str, Any]:
        """A warning if validation has kept the straight line."""
        return {"warnings": [_STRAIGHT]} if module.model.is_straight else {}
