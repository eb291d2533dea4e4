"""Learn a game's model from the steps that were played, and mend it as more come."""

from dataclasses import replace

import numpy as np

from wayfox.networks.rules.agent import Moments, legend_of
from wayfox.networks.rules.fitting import fitted
from wayfox.networks.rules.looks import Bytes, Looks
from wayfox.networks.rules.model import Model
from wayfox.networks.rules.search import DISCOUNT
from wayfox.networks.rules.states import UNKNOWN, cells_of
from wayfox.networks.rules.symmetries import Symmetry, candidates
from wayfox.networks.rules.transitions import Transitions

_TRIAL_STEPS, _SETTLED = 2400, 6000
"""Symmetries are tried on so many of the latest steps, until there are so many in all."""

_MOVING = 0.1
"""Things move by themselves if this share of the steps changes a cell far from the agent."""

_CAUTION = 0.1
"""What an end costs besides what it forfeits, as a share of the mean gain."""

_LIFETIME = 500
"""In a moving world, an end forfeits the mean gains of so many steps."""

_SURPRISE = 0.9
"""The least mistake that counts as one: a wrong cell, or a move or an end of under 5% chance."""


def learn(
    tiles: Bytes, steps: Moments, actions: int, earlier: Model | None, new: int, anew: bool
) -> tuple[Model, int]:
    """The model after these steps, and how many of the new ones surprised the earlier rules.

    Args:
        tiles: `[L, height, width, C]`, all looks.
        steps: all that is remembered.
        actions: how many the game has.
        earlier: the model before the last `new` steps.
        new: see above.
        anew: forget the earlier rules and symmetries, and not only the rules that fail.
    """
    model, surprises = _without_rules(tiles, steps, actions), new
    if earlier is not None:
        first = np.flatnonzero(steps.actions >= 0)[-new:][0]
        latest = steps.last(
            len(steps.actions) - np.flatnonzero(steps.actions[:first] < 0).max(initial=-1) - 1
        )
        latest = latest._replace(looks=Looks(tiles).known(latest.looks, len(earlier.tiles)))
        data = Transitions(replace(earlier, symmetries=()), latest)
        surprises = int(np.sum(data.mistakes(earlier)[-new:].sum(axis=1) > _SURPRISE))
    is_same = earlier is not None and earlier.legend.poses.max() == model.legend.poses.max()
    if earlier is not None and is_same:
        rules = earlier.rules if _reads_alike(earlier, model) and not anew else ()
        model = replace(model, rules=rules, symmetries=earlier.symmetries)
    if not is_same or (anew and len(steps.actions) < _SETTLED):
        bare = replace(model, symmetries=())
        model = replace(model, symmetries=_symmetries(bare, steps.last(_TRIAL_STEPS)))
    return fitted(model, Transitions(model, steps), new), surprises


def _without_rules(tiles: Bytes, steps: Moments, actions: int) -> Model:
    habits = np.zeros((actions, UNKNOWN + 1), np.int64)
    model = Model(tiles, legend_of(tiles, steps), habits, is_moving=False)
    data = Transitions(model, steps)
    at, seen = data.at, data.steps[data.is_seen]
    np.add.at(habits, (seen[:, at.action], seen[:, at.action + 1]), 1)
    far, neighbours = data.differing(data.steps), model.machine(data.grid).neighbours
    for states in (data.steps, data.after):
        far[np.arange(len(far)), neighbours[:, cells_of(at, states)]] = False
    is_moving = bool(far[data.is_seen].any(axis=1).mean() > _MOVING)

    values, counts = np.unique(data.rewards, return_counts=True)
    usual = float(values[counts.argmax()] if counts.max() > 1 else np.median(values))
    gains = data.rewards - usual
    unit = float(gains[gains > 0].mean()) if (gains > 0).any() else abs(usual) or 1.0
    forfeited = _LIFETIME * is_moving * max(float(np.mean(gains * ~data.ends)), 0)
    return replace(
        model,
        is_moving=is_moving,
        usual_reward=usual,
        end_cost=DISCOUNT * usual / (1 - DISCOUNT) + forfeited + _CAUTION * unit,
        win=float(gains[data.ends].max(initial=0)),
        pays_on_the_way=bool((gains[~data.ends] > 0).any()),
    )


def _reads_alike(earlier: Model, later: Model) -> bool:
    """Whether the earlier looks have kept their values, so that rules keep their meaning."""
    one, other = earlier.legend, later.legend
    is_ground = (one.poses == 0) & ~one.is_trace
    values = one.values[is_ground], other.values[: len(is_ground)][is_ground]
    return earlier.is_moving == later.is_moving and np.array_equal(*values)


def _symmetries(model: Model, steps: Moments) -> tuple[Symmetry, ...]:
    """Those whose images leave the real steps predicted no worse, with a quarter held out."""
    real, learned = Transitions(model, steps), steps.first(len(steps.actions) * 3 // 4)
    poses = model.legend.poses.max()
    if not (found := candidates(real.at, real.steps[real.is_seen], len(model.habits), poses)):
        return ()
    trials = (replace(model, symmetries=each) for each in [(), *zip(found)])
    plain, *mirrored = (fitted(each, Transitions(each, learned)) for each in trials)
    # Exact rules make so few mistakes that one rare event would decide.
    most = real.mistakes(plain).sum(axis=0) + 1 + plain.is_exact * real.played / 200
    return tuple(e.symmetries[0] for e in mirrored if (real.mistakes(e).sum(axis=0) <= most).all())
