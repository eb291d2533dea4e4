"""NAP on real tracks: costs from the picture, and from where earlier tracks went."""

from typing import Any

from wayfox.conf import Config, ConfigError
from wayfox.experiments.recipes.nap import Nap
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.tracks.module import RouteModule
from wayfox.networks.tracks.policy import RoutePolicy
from wayfox.networks.tracks.prior import Habits
from wayfox.solvers import hamming_loss

_STRAIGHT = (
    "In validation the learned routes did not clearly beat a straight line, so the policy's routes"
    " are straight."
)


class NapTracks(Nap):
    """Trains a `RoutePolicy`."""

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

    def module(self, task: Task, trains: bool) -> Method:
        """Unless it `trains`, a user's loss is not imported."""
        config = task.config
        model, loss = self.model(config), self.loss(config) if trains else hamming_loss
        return RouteModule(model, loss, self.optimization(config), **self.playing(task))

    def further_results(self, task: Task, module: Method) -> dict[str, Any]:
        """The same as after an evaluation."""
        return self.evaluation_results(module)

    def evaluation_results(self, module: Method) -> dict[str, Any]:
        """A warning if validation has kept the straight line."""
        return {"warnings": [_STRAIGHT]} if module.model.is_straight else {}
