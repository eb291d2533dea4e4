"""RNet alone, on triplets of pictures from an expert's trajectories."""

from torch import nn

from wayfox.conf import Config, ConfigError
from wayfox.datamodules import TripletData
from wayfox.datamodules.task import TaskData
from wayfox.datamodules.triplets import TooShortError, Triplets
from wayfox.experiments import components
from wayfox.experiments.recipes.recipe import Recipe
from wayfox.experiments.reports import plots
from wayfox.experiments.reports.episodes import items_of
from wayfox.experiments.reports.page import Section
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules import RNetModule
from wayfox.lightning_modules.method import Method


class RNet(Recipe):
    """Trains a reachability network, which is not a policy."""

    networks = components.RNETS
    ranked = ("accuracy", "auroc")
    reads = (
        *("data.levels", "data.batch_size", "data.workers"),
        *("rnet.k", "rnet.positive_bias", "rnet.negative_bias", "rnet.smoothing"),
    )

    def data(self, task: Task, trains: bool) -> TaskData:
        """Triplets from the task's generated levels."""
        config, splits = task.config, task.levels(trains)
        if splits is None:
            raise ConfigError(f"rnet needs generated levels; drop env.id={config.env.id}")
        rnet, loading = config.rnet, (config.data.batch_size, config.seed, config.data.workers)
        try:
            return TripletData(splits, rnet.k, rnet.positive_bias, rnet.negative_bias, *loading)
        except TooShortError as error:
            raise ConfigError(f"rnet.k={rnet.k}: {error}") from None

    def module(self, task: Task, trains: bool) -> Method:
        """An `RNetModule`."""
        config = task.config
        return RNetModule(self.network(config), self.optimization(config), config.rnet.smoothing)

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """RNet's output against the true distance."""
        sampled = [each.trajectory for each in items_of(data, Triplets).values()]
        plot = plots.reachability_by_distance(module.model, sampled, task.config.rnet.k)
        note = "RNet's output for pairs of test pictures, by the number of steps between them."
        return [Section("Reachability against true distance", note, plot)]

    def model(self, config: Config) -> nn.Module:
        """Refuse."""
        raise ConfigError("the run trained a reachability network, which is no policy")
