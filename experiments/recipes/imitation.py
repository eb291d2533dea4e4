"""What the recipes that learn a policy from demonstrations share."""

from contextlib import suppress
from typing import Any, ClassVar, cast

from wayfox.conf import Config, ConfigError, Problem
from wayfox.datamodules.samples import ExpertSamples
from wayfox.datamodules.task import TaskData
from wayfox.experiments.controls import Control
from wayfox.experiments.policies import LoadedImitator
from wayfox.experiments.recipes.recipe import Recipe
from wayfox.experiments.reports.episodes import imitation_animations
from wayfox.experiments.reports.page import Section
from wayfox.experiments.reports.panels import ENDPOINTS_LEGEND
from wayfox.experiments.reports.routes import route_sections, scene_section
from wayfox.experiments.tasks import Task, task_of
from wayfox.experiments.tasks.tracks import TracksTask
from wayfox.lightning_modules import Imitation
from wayfox.lightning_modules.method import Method
from wayfox.networks import EndpointFinder
from wayfox.networks.controls import Counts, Straight, Waiting
from wayfox.networks.policies import finds_endpoints


class ImitationRecipe(Recipe):
    """A subclass gives `model` and `module`, whose module is an `Imitation`."""

    legend = "The white line is the expert's path, where it is known."
    reads: ClassVar[tuple[str, ...]] = ("data.", "nap.endpoints")
    uses_footage, on_grid = False, True

    def check(self, config: Config) -> None:
        """Every task will do."""
        if config.data.footage and not self.uses_footage:
            raise ConfigError(
                f"data.footage is for nap_forecast; {config.method} learns no forecast"
            )

    def horizon(self, config: Config) -> int | None:
        """The number of the expert's cells in a sample; None for all that remain."""
        return 2

    def data(self, task: Task, trains: bool) -> TaskData:
        """One sample for each step of each demonstration."""
        config, shown = task.config, task.demonstrations(trains)
        loading = (config.data.batch_size, config.seed, config.data.workers)
        samples = ExpertSamples(shown.train, self.horizon(config))
        return TaskData(samples, shown.val, shown.test, *loading)

    def controls(self, task: Task) -> dict[str, Control]:
        """Waiting, which never reaches a goal and so is not played, and heading straight for it.

        For tracks there are also two routes that are cheaper where earlier ones went.
        """
        config, playing = task.config, self.playing(task)
        horizon = config.nap.horizon if config.data.tracks else self.horizon(config)
        planning = (horizon, config.data.moves or 4, config.data.cell_pixels)
        seen: Any = task.probed.observation_space if task.environment else {}
        controls = {
            "waiting": Control(Imitation(Waiting(*planning), **playing)),
            "straight": Control(
                Imitation(Straight(*planning), **playing), {"position", "goal"} <= {*seen.keys()}
            ),
        }
        if isinstance(task, TracksTask) and task.earlier:
            for name, smoothed in {"counts": False, "smoothed_counts": True}.items():
                counts = Counts(task.earlier, horizon, config.data.cell_pixels, smoothed)
                controls[name] = Control(Imitation(counts, **playing))
        return controls

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """The worst episodes and demonstrations, animated, and the routes of any tracks."""
        shown = imitation_animations(task, module, data)
        legend = self.legend + ENDPOINTS_LEGEND * finds_endpoints(module.model)
        animated = [Section("Episodes, failures first", legend, animations=shown)] * bool(shown)
        scene = [scene_section(task.recordings)] if isinstance(task, TracksTask) else []
        return [*scene, *route_sections(module, data), *animated]

    def policy(self, config: Config, model: Any) -> LoadedImitator:
        """A policy that takes single observations."""
        return LoadedImitator(
            model, config.data.cell_pixels, picture_size(config), _problem(config)
        )

    def endpoints(self, config: Config) -> EndpointFinder | None:
        """The policy's `endpoints`, as `nap.endpoints` asks."""
        if config.nap.endpoints == "given":
            return None
        return EndpointFinder(config.data.cell_pixels, config.data.channels or 3)

    def rehearse(self, config: Config, module: Method, data: TaskData) -> None:
        """A method of a user's may not know of learned endpoints."""
        if config.nap.endpoints == "learned" and not finds_endpoints(module.model):
            raise ConfigError(
                f"nap.endpoints=learned: the policy of {config.method} is built without endpoints="
            )
        super().rehearse(config, module, data)

    def offered(self, config: Config) -> dict[str, Any]:
        """The arguments that a network gets if its constructor names them."""
        data = config.data
        return {
            "moves": data.moves or 4,
            "cell_pixels": data.cell_pixels,
            "channels": data.channels or 3,
        }

    def playing(self, task: Task) -> dict[str, Any]:
        """The arguments of `Imitation` that say where it plays."""
        no_reward, picture = task.config.env.no_reward, picture_size(task.config)
        return {"make_env": task.make_env, "no_reward": no_reward, "picture": picture}


def picture_size(config: Config) -> tuple[int, int] | None:
    """The height and width to which pictures are resized; None leaves them as they are."""
    grid, pixels = config.data.grid, config.data.cell_pixels
    return None if grid is None else (grid[0] * pixels, grid[1] * pixels)


def _problem(config: Config) -> Problem:
    """The stored one. An older run has none, so its environment is asked, if that is safe."""
    if config.problem:
        return config.problem
    data = config.data
    if not data.path and ":" not in str(config.env.id):
        with suppress(ConfigError):
            environment = cast(Any, task_of(config).environment)
            return cast(Problem, environment.problem(data.channels, data.moves or 4))
    rows, columns = data.grid or (0, 0)
    return Problem((rows, columns), data.channels or 3, data.moves or 4, None)
