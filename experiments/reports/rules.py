"""What a report shows of learned rules."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wayfox.envs.episode import Episode
from wayfox.experiments.reports import plots
from wayfox.experiments.reports.episodes import agent_animations, worst_first
from wayfox.experiments.reports.page import Section
from wayfox.experiments.tasks import Task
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


def rules_sections(task: Task, module: RulesModule) -> list[Section]:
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
        Section("Episodes, failures first", animations=agent_animations(task, module)),
    ]


def _commonest(rules: Sequence[Rule]) -> list[Rule]:
    """In their order. Each kind has its share, since rewards' rules seldom hold and matter most."""

    def rank(rule: Rule) -> int:
        return sum(e.effect.kind == rule.effect.kind and e.held > rule.held for e in rules)

    chosen = sorted((each for each in rules if each.effect.kind != "pose"), key=rank)[:_MOST_RULES]
    return [each for each in rules if each in chosen]


def _rules(model: Model, rules: Sequence[Rule]) -> bytes:
    rows = -(-len(rules) // _RULES_IN_A_ROW)
    figure = Figure(figsize=(10, 1.35 * rows))
    figure.subplots_adjust(0.01, 0, 0.99, 1 - 0.3 / rows, 0.1, 0.5)
    for number, rule in enumerate(rules, start=1):
        axes = figure.add_subplot(rows, _RULES_IN_A_ROW, number)
        for left, stored in ((0, rule.before), (SIDE + _GAP, rule.after)):
            picture = model.picture(np.frombuffer(stored, np.uint8).reshape(-1, SIDE, SIDE))
            axes.imshow(as_colour(picture), extent=(left, left + SIDE, SIDE, 0))
        asked = [
            str(each).removeprefix("the ")
            for each in rule.conditions
            if each.feature.source == "action"
        ]
        held = ", ".join([*asked[:1], f"held {rule.held:,} of {rule.applied:,}"])
        axes.set(xlim=(0, 2 * SIDE + _GAP))
        axes.set_title(f"{rule.effect}\n{held}", fontsize=7)
        axes.set_axis_off()
    return plots.png(figure)


def _plan(module: RulesModule, episode: Episode) -> bytes:
    start: Any = episode.start
    with closing(module.player):
        (env,) = module.player.envs([start])
        observation = env.reset(seed=start.seed, options=start.options)[0]
        plan, real = RulesActor(module.model).plan(observation), []
        for action in plan.actions:
            observation, _, terminated, truncated, _ = env.step(action)
            real.append(board_in(observation))
            if terminated or truncated:
                break
    steps = np.unique(np.linspace(0, len(real) - 1, _SHOWN_STEPS).round().astype(int))
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for row, (name, pictures) in enumerate([("predicted", list(plan.pictures)), ("real", real)]):
        for column, step in enumerate(steps):
            axes = figure.add_subplot(2, _SHOWN_STEPS, row * _SHOWN_STEPS + column + 1)
            axes.imshow(as_colour(pictures[step]))
            axes.set_title(f"{name}, step {step + 1}", fontsize=8)
            axes.set_axis_off()
    return plots.png(figure)
