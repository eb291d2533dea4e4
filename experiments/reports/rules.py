"""What a report shows of learned rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wayfox.envs.episode import Episode
from wayfox.experiments.reports import plots
from wayfox.experiments.reports.episodes import replay, worst_episodes, worst_first
from wayfox.experiments.reports.page import Section
from wayfox.lightning_modules import RulesModule
from wayfox.networks.frames import as_colour
from wayfox.networks.rules.language import Rule
from wayfox.networks.rules.model import Model
from wayfox.networks.rules.policy import RulesActor, board_in
from wayfox.networks.rules.states import SIDE

_MOST_RULES, _RULES_IN_A_ROW, _SHOWN_STEPS, _GAP = 40, 5, 6, 0.3

_SURPRISES = (
    "The share of each round's steps in which a cell, the agent's move or the episode's end was not"
    " as the rules so far had it. If it still falls, raise play.steps. Things that appear at random"
    " keep it above 0."
)
_RULES = (
    "The {shown} rules of {count} that held most often, each with the cells around one example,"
    " before and after. The agent's turns are left out. policy.rules gives all their conditions."
    " The game's symmetries: {symmetries}."
)
_PLAN = (
    "The plan from the start of the first episode below, and what happened when its actions were"
    " taken. After an outcome that was not the likeliest, the policy would have changed its plan."
)


def rules_sections(module: RulesModule) -> list[Section]:
    """The sections, for a module that has been tested."""
    model, played = module.model.learned, module.played("test")
    shown = _commonest(model.rules)
    symmetries = ", ".join(each.name for each in model.symmetries) or "none"
    note = _RULES.format(shown=len(shown), count=len(model.rules), symmetries=symmetries)
    rounds = [each for each in module.history if "surprises" in each]
    curve = rounds and plots.against_steps(rounds, "surprises", "share of the steps")
    first = played[worst_first(dict(enumerate(played)))[0]]
    return [
        *([Section("Surprises against environment steps", _SURPRISES, curve)] if curve else []),
        Section("The rules", note, _rules(model, shown) if shown else None),
        Section("Predicted and real", _PLAN, _plan(module, first)),
        worst_episodes(module),
    ]


def _commonest(rules: Sequence[Rule]) -> list[Rule]:
    """In their order. Each kind has its share, since rewards' rules seldom hold and matter most."""

    def rank(rule: Rule) -> int:
        return sum(e.effect.kind == rule.effect.kind and e.held > rule.held for e in rules)

    chosen = sorted((each for each in rules if each.effect.kind != "pose"), key=rank)[:_MOST_RULES]
    return [each for each in rules if each in chosen]


def _rules(model: Model, rules: Sequence[Rule]) -> bytes:
    panels = plots.panels(len(rules), 10, 1.35, _RULES_IN_A_ROW)
    for axes, rule in zip(panels, rules, strict=True):
        asked = [
            str(e).removeprefix("the ") for e in rule.conditions if e.feature.source == "action"
        ]
        held = ", ".join([*asked[:1], f"held {rule.held:,} of {rule.applied:,}"])
        for left, stored in ((0, rule.before), (SIDE + _GAP, rule.after)):
            picture = model.picture(np.frombuffer(stored, np.uint8).reshape(-1, SIDE, SIDE))
            title, extent = f"{rule.effect}\n{held}", (left, left + SIDE, SIDE, 0)
            plots.draw_picture(axes, as_colour(picture), title, 7, extent=extent)
        axes.set(xlim=(0, 2 * SIDE + _GAP))
    return plots.png(axes)


def _plan(module: RulesModule, episode: Episode) -> bytes:
    ((_, first),) = replay(module, replace(episode, actions=np.array([])))
    plan = RulesActor(module.model).plan(first)
    real = [
        board_in(e) for _, e in replay(module, replace(episode, actions=np.array(plan.actions)))
    ]
    steps = np.unique(np.linspace(1, len(real) - 1, _SHOWN_STEPS).round().astype(int))
    shown = [("predicted", n, plan.pictures[n - 1]) for n in steps]
    shown += [("real", n, real[n]) for n in steps]
    panels = plots.panels(len(shown), 10, 1.9, len(steps))
    for axes, (name, step, picture) in zip(panels, shown, strict=True):
        plots.draw_picture(axes, as_colour(picture), f"{name}, step {step}", 8)
    return plots.png(axes)
