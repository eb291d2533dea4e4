"""What the report says of a forecast: its error, why episodes fail, and what would help."""

from collections import Counter
from itertools import islice

import numpy as np
import torch
from matplotlib.figure import Figure

from wayfox.datamodules.task import TaskData
from wayfox.envs.demonstrated import SolvedLevel
from wayfox.experiments.reports import plots
from wayfox.experiments.reports.animation import ENDPOINTS_LEGEND
from wayfox.experiments.reports.episodes import imitation_animations, items_of
from wayfox.experiments.reports.forecast_animation import animate_forecast
from wayfox.experiments.reports.page import Section
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules import ForecastModule
from wayfox.lightning_modules.forecast import MEASURED_EPISODES
from wayfox.lightning_modules.forecast_error import ForecastError, forecast_error, total
from wayfox.networks.frames import as_input
from wayfox.networks.policies import finds_endpoints
from wayfox.rollouts.episodes import Episode, Start, as_start
from wayfox.rollouts.replaying import replay

_MOST_CRASHES = 50

_HIGH_PRICE = 5.0
"""It is worth a detour of five steps."""

_OVERFIT_FACTOR, _OVERFIT_GAP = 1.5, 0.02
"""The unseen error must exceed the training error by both of these to call for more footage."""

_MANY_MISSED = 0.01
_GOOD_ENOUGH = {"success": 0.98, "first_move": 0.95}

_LEGEND = (
    "Beside the scene, the top row is the forecast and the middle row is what really happened."
    " The agent is left out of the forecast on purpose. The bottom row has the prices, from dark"
    " for free to bright for high. The plan is blue, and the expert's path is white where it is"
    " known. A dot shows where each will be at that step. Where the top two rows differ, the"
    " forecast is at fault. Where they agree and a hazard is dark, the prices are."
)


def forecast_sections(task: Task, module: ForecastModule, data: TaskData) -> list[Section]:
    """For a module that has been tested on `data`."""
    sections = []
    if unseen := module.error_on("test"):
        shown = data.samples.episodes
        spread = shown[:: len(shown) // MEASURED_EPISODES + 1]
        trained = total([forecast_error(module.model, each) for each in spread]) if shown else None
        failures = _failures(task, module, data)
        text = [*_findings(unseen, failures), advice(unseen, trained, module.results["test"])]
        sections.append(
            Section("The forecast, and what would help", " ".join(text), _plot(unseen, trained))
        )
    animations = imitation_animations(task, module, data, animate_forecast)
    legend = _LEGEND + ENDPOINTS_LEGEND * finds_endpoints(module.model)
    return [*sections, Section("Episodes, failures first", legend, animations=animations)]


def advice(unseen: ForecastError, trained: ForecastError | None, test: dict[str, float]) -> str:
    """Whether footage, demonstrations or neither would help, from the errors on two splits."""
    error, known = unseen.relative, trained and trained.relative
    measure = "success" if "success" in test else "first_move"
    if error and known and error > max(_OVERFIT_FACTOR * known, known + _OVERFIT_GAP):
        return (f"{unseen.warning} " if unseen.warning else "") + (
            f"More footage would help: the error is {known:.2f} on the training episodes, but"
            f" {error:.2f} on unseen ones."
        )
    if unseen.warning:
        return unseen.warning
    if test[measure] >= _GOOD_ENOUGH[measure]:
        return "Neither more footage nor more demonstrations has much left to gain."
    if unseen.missed[0] <= _MANY_MISSED * unseen.hazards[0]:
        return (
            "The forecast is accurate, so more footage would add little. More demonstrations would"
            " help, unless the expert has reasons that no cell's look shows."
        )
    if trained is None:
        return "The forecast misses hazards. The training run's report says if footage would help."
    return (
        "The forecast misses hazards, but about as often in the training episodes, so more footage"
        " alone would add little. Train for longer, unless the hazards cannot be foreseen: they"
        " may enter from outside the picture, move at random or react to the agent."
    )


def _findings(unseen: ForecastError, failures: Counter[str]) -> list[str]:
    if unseen.relative is None:
        found = ["Apart from the agent, the pictures do not change."]
    else:
        found = [
            f"Over the next three steps of unseen episodes, the forecast's error is"
            f' {unseen.relative:.2f} times that of "nothing moves".'
        ]
    if unseen.hazards[0]:
        found.append(
            f"One step ahead, it misses {unseen.missed[0] / unseen.hazards[0]:.1%} of the"
            " cells that turn out to look like hazards."
        )
    if crashes := failures["surprised"] + failures["trapped"]:
        found.append(
            f"Crashes examined: {crashes}. Of these, {failures['surprised']} came in a cell"
            " with a low price, so the forecast or the prices missed the hazard. The other"
            f" {failures['trapped']} came in a cell with a high price: the agent was trapped, or"
            " it took a risk."
        )
    if failures["timeout"]:
        found.append(
            f"{failures['timeout']} episodes reached the time limit, which happens when every way"
            " forward has a high price."
        )
    return found


@torch.no_grad()
def _failures(task: Task, module: ForecastModule, data: TaskData) -> Counter[str]:
    """The time-outs, and the first crashes by whether their last cell had a high price."""
    episodes, items = (
        module.outcomes.get(("test", Episode), []),
        items_of(data, Start | SolvedLevel),
    )
    found = Counter(each.outcome for each in episodes if each.outcome == "timeout")
    crashes = (i for i, each in enumerate(episodes) if each.outcome == "crash")
    for i in islice(crashes, _MOST_CRASHES):
        with (task if isinstance(items[i], Start) else items[i]).make_env() as env:
            played = replay(env, as_start(items[i], i), episodes[i].actions, module.picture)
        frames = torch.from_numpy(played.seen[-3:-1]).flatten(0, 1)[None]
        prices = module.model.network(as_input(frames, module.model.frames))[0, 1]
        cell = played.path[-1].clip(0, np.subtract(prices.shape, 1))  # It may have left the grid.
        if finds_endpoints(module.model) and (played.path < 0).all():
            cell = module.model.plan(frames)[0].cells[0, 1].numpy()
        found["trapped" if prices[tuple(cell)] > _HIGH_PRICE else "surprised"] += 1
    return found


def _plot(unseen: ForecastError, trained: ForecastError | None) -> bytes:
    curves = {
        '"nothing moves", unseen episodes': unseen.mean(unseen.still),
        "forecast, unseen episodes": unseen.mean(unseen.forecast),
        "forecast, training episodes": trained.mean(trained.forecast) if trained else [],
    }
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for label, errors in curves.items():
        if errors:
            axes.plot(range(1, len(errors) + 1), errors, "o-", markersize=4, label=label)
    axes.set(xlabel="steps ahead", ylabel="mean squared error", ylim=(0, None))
    axes.locator_params(axis="x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return plots.png(figure)
