"""NAP: a network gives costs, and the solver plans on them."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import torch

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import unknown
from wayfox.experiments import components
from wayfox.experiments.recipes.imitation import ImitationRecipe
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules import NapModule
from wayfox.lightning_modules.method import Method
from wayfox.networks import PlanningPolicy
from wayfox.solvers import hamming_loss
from wayfox.solvers.arguments import BACKENDS
from wayfox.solvers.dispatch import check_triton


class Nap(ImitationRecipe):
    """Trains a `PlanningPolicy` with `nap.loss`."""

    networks = components.COST_NETWORKS
    reads: ClassVar[tuple[str, ...]] = ("data.", "nap.")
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

    def module(self, task: Task, trains: bool) -> Method:
        """Unless it `trains`, a user's loss is not imported."""
        config = task.config
        model, loss = self.model(config), self.loss(config) if trains else hamming_loss
        return NapModule(model, loss, self.optimization(config), **self.playing(task))

    def loss(self, config: Config) -> Callable[..., Any]:
        """`nap.loss.target`, with its arguments bound. Only training needs it, and Triton."""
        nap = config.nap
        if nap.backend == "triton":
            _check_triton(config)
        function = components.find("nap.loss", nap.loss.target, components.LOSSES)
        components.check_kwargs("nap.loss", function, nap.loss.kwargs)
        return partial(function, **{"lam": nap.lam, "margin": nap.margin, **nap.loss.kwargs})


def _check_triton(config: Config) -> None:
    on_cuda = torch.cuda.is_available() and config.trainer.get("accelerator") != "cpu"
    try:
        check_triton(torch.device("cuda" if on_cuda else "cpu"))
    except ValueError as error:
        raise ConfigError(f"nap.backend=triton: {error}") from None
