"""What the report says of a forecast: its error, why episodes fail, and what would help."""

from wayfox.datamodules.task import TaskData
from wayfox.experiments.reports import plots
from wayfox.experiments.reports.page import Section
from wayfox.lightning_modules import ForecastModule
from wayfox.lightning_modules.forecast.error import (
    MEASURED_EPISODES,
    ForecastError,
    forecast_error,
    total,
)
from wayfox.lightning_modules.measures import named

_HIGH_COST = 5.0
"""It is worth a detour of five steps."""

_OVERFIT_FACTOR, _OVERFIT_GAP = 1.5, 0.02
"""The unseen error must exceed the training error by both of these to call for more footage."""

_MANY_MISSED = 0.01
_GOOD_ENOUGH = {"success": 0.98, "first_move": 0.95}


def forecast_sections(module: ForecastModule, data: TaskData) -> list[Section]:
    """For a module that has been tested on `data`."""
    if not (unseen := total(named(module.outcomes.get("test", ()), "forecast_error"))):
        return []
    shown = data.samples.episodes
    spread = shown[:: len(shown) // MEASURED_EPISODES + 1]
    trained = total([forecast_error(module.model, each) for each in spread])
    text = [*_findings(unseen, module), advice(unseen, trained, module.results["test"])]
    return [Section("The forecast, and what would help", " ".join(text), _plot(unseen, trained))]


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
            " help, unless the expert has reasons that the pictures do not show."
        )
    if trained is None:
        return "The forecast misses hazards. The training run's report says if footage would help."
    return (
        "The forecast misses hazards, but about as often in the training episodes, so more footage"
        " alone would add little. Train for longer, unless the hazards cannot be foreseen: they"
        " may enter from outside the picture, move at random or react to the agent."
    )


def _findings(unseen: ForecastError, module: ForecastModule) -> list[str]:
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
            " cells that turn out to show a hazard."
        )
    if costs := named(module.outcomes["test"], "last_cost"):
        trapped = sum(each > _HIGH_COST for each in costs)
        found.append(
            f"Crashes: {len(costs)}. Of these, {len(costs) - trapped} came in a cell with a low"
            f" cost, so the forecast or the costs missed the hazard. The other {trapped} came in a"
            " cell with a high cost: the agent was trapped, or it took a risk."
        )
    if timeouts := named(module.outcomes["test"], "outcome").count("timeout"):
        found.append(
            f"{timeouts} episodes reached the time limit, which happens when every way forward has"
            " a high cost."
        )
    return found


def _plot(unseen: ForecastError, trained: ForecastError | None) -> bytes:
    curves = {
        '"nothing moves", unseen episodes': unseen.mean(unseen.still),
        "forecast, unseen episodes": unseen.mean(unseen.forecast),
        "forecast, training episodes": trained.mean(trained.forecast) if trained else [],
    }
    (axes,), lines = (
        plots.panels(1, 7, 3),
        {n: (range(1, len(e) + 1), e) for n, e in curves.items() if e},
    )
    plots.draw_lines(axes, lines, xlabel="steps ahead", ylabel="mean squared error", ylim=(0, None))
    axes.locator_params(axis="x", integer=True)
    return plots.png(axes)
