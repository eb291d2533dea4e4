"""The baseline: a network scores the actions directly."""

from wayfox.conf import Config
from wayfox.experiments import components
from wayfox.experiments.recipes.imitation import ImitationRecipe
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules import BaselineModule
from wayfox.lightning_modules.method import Method
from wayfox.networks import ReactivePolicy


class Baseline(ImitationRecipe):
    """Trains a `ReactivePolicy` with cross-entropy."""

    networks = components.ACTION_NETWORKS

    def model(self, config: Config) -> ReactivePolicy:
        """The network inside a reactive policy."""
        offered = self.offered(config)
        network = self.network(config, offered)
        return ReactivePolicy(network, config.data.frames, offered["moves"], self.endpoints(config))

    def module(self, task: Task, trains: bool) -> Method:
        """A `BaselineModule`."""
        config = task.config
        return BaselineModule(self.model(config), self.optimization(config), **self.playing(task))
