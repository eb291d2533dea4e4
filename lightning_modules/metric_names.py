"""Each metric's name, meaning and direction. The logs, reports and the manual all read this."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """What a logged figure means.

    Attributes:
        better: 1 if more is better, -1 if less is, and 0 if neither is.
        style: how a table formats it. Counts have the style `,`, and are not logged.
        panel: the title of the report's panel that draws its curve, if any.
        headline: what a report says of a run whose main figure this is, with `value` and `levels`.
    """

    meaning: str
    better: int = 0
    style: str = ".3f"
    panel: str = ""
    headline: str = ""


def _share(meaning: str, better: int = 1, panel: str = "", headline: str = "") -> Metric:
    return Metric(f"the share of {meaning}", better, ".1%", panel, headline)


_VAL, _BATCHES = "Validation", "Training batches"

METRICS = {
    "success": _share("episodes won", 1, _VAL, "wins {value:.1%} of {levels:,} levels"),
    "crash": _share("episodes that the environment ended without a win", -1),
    "ended": _share("episodes that ended early, in a task that gave no sign of success", 0),
    "timeout": _share("episodes that reached the time limit", -1),
    "optimal": _share("episodes won in as few steps as the expert", 1, _VAL),
    "reward": Metric("the mean of the task's own reward over an episode", 1, panel="Reward"),
    "rooms": Metric("the rooms that an episode of Montezuma's Revenge visited", 1, ".2f"),
    "route_error": Metric(
        "the mean distance in pixels between the planned route and the real one, taken both ways",
        -1,
        ".1f",
        "Route error",
        "plans routes {value:.1f} pixels from {levels:,} real ones",
    ),
    "first_move": _share(
        "steps at which the policy's move is the expert's",
        panel=_VAL,
        headline="makes the expert's move at {value:.1%} of the held-out steps",
    ),
    "overlap": _share("the expert's later cells that the plan visits too"),
    "position_accuracy": _share("steps at which the agent's cell is found", panel=_VAL),
    "goal_accuracy": _share("steps at which the goal's cell is found", panel=_VAL),
    "forecast_error": Metric(
        "the forecast's squared error over three steps, divided by that of 'nothing moves'", -1
    ),
    "stage": Metric("1 while the forecast is trained, and 2 while the costs are", 1, ","),
    "accuracy": _share(
        "pairs that RNet gets right", 1, _VAL, "is right on {value:.1%} of the held-out pairs"
    ),
    "auroc": Metric("the area under RNet's ROC curve", 1, panel=_VAL),
    "both_right": _share("triplets in which RNet gets both pairs right"),
    "levels": Metric("the number of levels or episodes", style=","),
    "demonstrations": Metric("the number of demonstrations", style=","),
    "triplets": Metric("the number of triplets", style=","),
    "episode_success": _share("the rollout's finished episodes that were won"),
    "episode_reward": Metric("their mean reward", 1),
    "episode_length": Metric("their mean number of steps"),
    "loss": Metric("the batch's loss; for PPO, that of a rollout's last batch", -1, panel="Loss"),
    "forecast_loss": Metric("`nap_play`'s error in the forecast pictures", -1, panel="Loss"),
    "finder_loss": Metric("how badly the movement that `nap_play` finds tells the action", -1),
    "surprises": _share("a round's steps that the rules so far did not predict", -1),
    "rules": Metric("the number of learned rules"),
    "solver_loss": Metric("`nap.loss` on the forecast's costs, unweighted", -1, panel="Solver"),
    "route_loss": Metric("the batch's mean distance in cells from real routes", -1, panel="Loss"),
    "batch_first_move": _share("the batch in which the first move is the expert's", 1, _BATCHES),
    "endpoint_loss": Metric("the cross-entropy of the predicted position and goal", -1),
    "batch_position": _share("the batch in which the agent's cell is found", 1, _BATCHES),
    "batch_goal": _share("the batch in which the goal's cell is found", 1, _BATCHES),
    "nonzero_gradient": _share("the batch that gave NAP a gradient", 0, _BATCHES),
    "batch_accuracy": _share("the batch's pairs that RNet gets right", 1, _BATCHES),
    "value_loss": Metric("the critic's squared error in that last batch", -1),
    "entropy": Metric("the policy's entropy in that last batch"),
    "approx_kl": Metric("the approximate KL divergence that an update moved the policy by"),
    "clip_fraction": _share(
        "steps whose probability ratio was clipped in an update's last pass", 0
    ),
    "explained_variance": Metric("the share of the returns' variance that the critic predicted", 1),
    "cost": Metric("the mean k-shortest-path cost of a step", -1, panel="Cost and RNet"),
    "lam": Metric("the weight of that cost, in SPRL's published form"),
    "beta": Metric("its weight in the scale-free form, after the fade"),
    "revisits": Metric("the mean cost of a step for revisits, in the scale-free form", -1),
    "rnet_accuracy": _share("new pairs that RNet got right before training", 1, "Cost and RNet"),
}
"""By name, without the split in front. A method of your own may add its metrics here."""


def metric(name: str) -> Metric:
    """The entry for `name` or `split/name`. For a name that is not listed, more is better."""
    return METRICS.get(name.rpartition("/")[2], Metric("", 1))
