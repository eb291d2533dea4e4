"""What a report shows of learning from play, so that a failure can be traced to one part."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import count
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from wayfox.envs.episode import Episode, Start
from wayfox.envs.outcomes import is_gain
from wayfox.experiments.reports import animation, plots
from wayfox.experiments.reports.episodes import Sheets, worst_episodes
from wayfox.experiments.reports.page import Section
from wayfox.lightning_modules import PlayModule
from wayfox.networks.frames import as_colour
from wayfox.networks.play.network import DEATH, GAIN, JUMP, WIN
from wayfox.networks.play.policy import Decision, at_cell
from wayfox.rollouts.acting import Actor
from wayfox.rollouts.boards.seeing import planes_of
from wayfox.solvers.expectation import LANDINGS

_MEASURED_STEPS, _MOST_EPISODES = 600, 16
_BINS = (0, 0.01, 0.03, 0.1, 0.3, 0.7, 1.01)

_ACTIONS = (
    "Where the policy expects each action to land, from the middle square, over the test's first"
    " steps. If all actions look alike, it has not found the agent, or a step is much shorter than"
    " a cell."
)
_CHANCES = (
    "The chance that the policy gave to a death and to a reward for each action it took, beside"
    " what happened. The numbers count steps. Deaths above the diagonal came unforeseen, and call"
    " for more play.steps. Those on it were a known risk, which a larger play.caution avoids."
)
_EPISODES = (
    "The blue square is where the policy takes the agent to be. The panels show the chance of harm"
    " and of a reward on entering each cell, and what each cell is worth now."
)


class _Step(NamedTuple):
    """What the policy expected: `[A, 9]` landings, the action's `[6]` events, and four maps."""

    observation: Any
    position: list[float]
    landings: Tensor
    events: Tensor
    maps: dict[str, Tensor]


def play_sections(module: PlayModule) -> list[Section]:
    """The sections, for a module that has been tested."""
    played, sections = module.played("test"), []
    if rounds := [each for each in module.history if each["episode_reward"] is not None]:
        note = "The mean of each round's finished episodes. They explore, so the test earns more."
        curve = plots.against_steps(rounds, "episode_reward", "reward in an episode")
        sections.append(Section("Reward against environment steps", note, curve))
    if module.settings.random:
        return sections
    measured = played[:_MOST_EPISODES]
    steps = _replayed(module, measured, 0, _MEASURED_STEPS // len(measured))
    return [
        *sections,
        Section("What each action does", _ACTIONS, _landings([s for each in steps for s in each])),
        Section("Expected and real", _CHANCES, _chances(steps, measured, module.no_reward)),
        worst_episodes(module, partial(_sheets, module), _EPISODES),
    ]


def _replayed(
    module: PlayModule, episodes: Sequence[Episode], first: int, last: int
) -> list[list[_Step]]:
    """Take the episodes' actions again up to step `last`, and ask the policy from `first` on."""
    taken = [iter(np.asarray(each.actions)[:last].tolist()) for each in episodes]
    actor, steps, clock = Actor(module.model, module.grid), [list[_Step]() for _ in taken], count()
    states: dict[int, Any] = {}

    def repeat(observations: dict[int, Any]) -> list[Any]:
        actions = {number: next(taken[number], None) for number in observations}
        asked = {n: each for n, each in observations.items() if actions[n] is not None}
        if next(clock) >= first and asked:
            decisions, later = actor.decide([*asked.values()], [*map(states.get, asked)])
            states.update(zip(asked, later, strict=True))
            for place, (number, observation) in enumerate(asked.items()):
                decision = Decision(*(each[place : place + 1] for each in decisions))
                steps[number].append(_step(decision, cast(int, actions[number]), observation))
        return list(actions.values())

    with closing(module.player):
        module.player.play(repeat, [cast(Start, each.start) for each in episodes])
    return steps


def _step(decision: Decision, action: int, observation: Any) -> _Step:
    landings = at_cell(decision.landings[:, 0], decision.cell)[0]
    events = at_cell(decision.events[:, 0], decision.cell)[0] @ landings[action]
    # A cell is entered from several sides, each as often as the actions lead there.
    entered = _entered(decision.events[0, :2], decision.landings[0, :2].sum(dim=1))
    harm, worth = entered[:, DEATH] + entered[:, JUMP], -decision.costs[0].amin(dim=0)
    maps = {"harm at +1": harm[0], "harm at +2": harm[1]}
    maps |= {"reward at +1": entered[0, GAIN] + entered[0, WIN], "worth": worth}
    return _Step(observation, decision.position[0].tolist(), landings, events, maps)


def _entered(events: Tensor, weights: Tensor) -> Tensor:
    """`[K, 6, H, W]`: the `[K, 6, 9, H, W]` events by the cell entered, under `[K, 9, H, W]`."""
    height, width = events.shape[3:]
    sums = events.new_zeros(*events.shape[:2], height + 2, width + 2)
    for each, (row, column) in enumerate(LANDINGS):
        window = sums[..., 1 + row : 1 + row + height, 1 + column : 1 + column + width]
        window += events[:, :, each] * weights[:, None, each]
    return (sums / sums.sum(dim=1, keepdim=True).clamp(min=1e-9))[..., 1:-1, 1:-1]


def _sheets(module: PlayModule, episode: Episode) -> Sheets:
    first, pixels = max(episode.steps - animation.SHOWN_STEPS, 0), animation.cell_size(module.grid)
    brighter = 255 / float(module.model.network.white)
    for number, step in enumerate(_replayed(module, [episode], first, episode.steps)[0], first):
        picture = (planes_of(step.observation)[-1] * brighter).clip(max=255)
        colours = as_colour(picture.astype(np.uint8).transpose(1, 2, 0))
        scene = animation.scaled(colours, module.grid, pixels)
        animation.draw_square(scene, step.position, pixels, animation.PLAN_COLOUR, rim=2)
        panels = [(n, animation.heat(each.numpy(), pixels // 2)) for n, each in step.maps.items()]
        action, risk = np.asarray(episode.actions)[number], step.events[[DEATH, JUMP]].sum()
        ending = f"; then: {episode.outcome}" * (number + 1 == episode.steps)
        caption = f"step {number}: action {action}, at a risk of {risk:.0%}{ending}"
        yield animation.sheet(caption, scene, [panels[:2], panels[2:]])


def _landings(steps: Sequence[_Step]) -> bytes:
    means = torch.stack([each.landings for each in steps]).mean(dim=0)
    for action, axes in enumerate(plots.panels(len(means), 10, 1.9, columns=6)):
        chances, squares = means[action].tolist(), np.zeros((3, 3))
        for (row, column), chance in zip(LANDINGS, chances, strict=True):
            squares[row + 1, column + 1] = chance
            axes.text(column + 1, row + 1, f"{chance:.0%}", ha="center", va="center", size=8)
        plots.draw_picture(axes, squares, f"action {action}", cmap="Blues", vmin=0, vmax=1.6)
    return plots.png(axes)


def _chances(steps: list[list[_Step]], episodes: Sequence[Episode], no_reward: float) -> bytes:
    expected, died, paid = torch.stack([s.events for each in steps for s in each]), [], []
    for episode, asked in zip(episodes, steps, strict=True):
        gains = is_gain(episode.rewards, no_reward)
        gains[-1] |= episode.outcome == "success"
        is_last = np.arange(episode.steps) == episode.steps - 1
        died += (is_last & ~gains & (episode.outcome != "timeout"))[: len(asked)].tolist()
        paid += gains[: len(asked)].tolist()
    pairs = {"death": (expected[:, DEATH], torch.tensor(died))}
    pairs["reward"] = (expected[:, GAIN] + expected[:, WIN], torch.tensor(paid))
    for axes, (name, (chances, came)) in zip(plots.panels(2, 8, 3.2), pairs.items(), strict=True):
        bins = torch.bucketize(chances.contiguous(), torch.tensor(_BINS), right=True)
        for is_in in (bins == each for each in bins.unique()):
            point = (float(chances[is_in].mean()), float(came[is_in].float().mean()))
            axes.plot(*point, "o", color="C0", clip_on=False)
            axes.annotate(f"{int(is_in.sum())}", point, (5, 5), textcoords="offset points", size=8)
        axes.plot([0, 1], [0, 1], ":", color="0.5")
        axes.set_xscale("symlog", linthresh=0.01)
        axes.set_yscale("symlog", linthresh=0.01)
        axes.set(title=name, xlabel="expected", ylabel="happened", xlim=(0, 1), ylim=(0, 1))
    return plots.png(axes)
