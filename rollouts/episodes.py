"""Play whole episodes, with one call of the policy for all those still running."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wayfox.envs.episode import Episode, Outcome, Start
from wayfox.envs.errors import EnvError
from wayfox.envs.outcomes import outcome_of
from wayfox.networks.frames import as_frames
from wayfox.rollouts.making import Checked, Env, EnvMaker
from wayfox.rollouts.picture_store import StoredPictures
from wayfox.rollouts.repeatability import LoopFinder, globally_seeded, resets_wholly
from wayfox.solvers.moves import Moves, checked_moves, offsets_of

Act = Callable[[dict[int, Any]], Sequence[Any]]
"""A policy. It maps the running episodes' observations, by their numbers, to their actions.

An action of None cuts its episode short, which then has no outcome. A policy that never draws may
have a method `memory(number)`, which gives all that its actions in that episode depend on besides
the observation. A loop that it can never leave is then not played to its end.
"""

MAX_STEPS = 30_000
"""An environment may have no time limit of its own. Atari's is 27,000."""

TRAINING_SEEDS = (2**31, 2**32)
"""The range of the seeds that training draws. Those of validation and test lie below it."""


def play(
    act: Act,
    envs: Sequence[Env],
    starts: Iterable[Start],
    no_reward: float = 0.0,
    keep_pictures: bool = False,
    most_steps: float = math.inf,
    on_steps: Callable[[int], Any] | None = None,
) -> list[Episode]:
    """One episode for each start, in order. An environment that is free takes the next start.

    Args:
        act: the policy.
        envs: see above.
        starts: they may be endless if `most_steps` is given.
        no_reward: the reward that counts as none.
        keep_pictures: record the observations' `frames`, and their `position` and `goal` if any.
        most_steps: after this many steps in all, the episodes that still run are cut short.
            Every step is then played, even in a loop.
        on_steps: is told the number of steps that each call of the policy has led to.
    """
    memory = getattr(act, "memory", None) if most_steps == math.inf else None
    waiting, free, steps = enumerate(starts), list(reversed(envs)), 0
    running: dict[int, _Recording] = {}
    episodes: dict[int, Episode] = {}
    while True:
        while free and steps + len(running) < most_steps and (following := next(waiting, None)):
            (number, start), env = following, free.pop()
            loops = LoopFinder(env, partial(memory, number)) if memory else None
            running[number] = _Recording(env, start, keep_pictures, loops)
        if not running:
            return [episodes[number] for number in sorted(episodes)]
        actions = act({number: each.observation for number, each in running.items()})
        for (number, each), action in zip(list(running.items()), actions, strict=True):
            is_cut = action is None or steps >= most_steps
            steps += not is_cut
            if episode := each.episode(None, {}) if is_cut else each.step(action, no_reward):
                episodes[number] = episode
                free.append(running.pop(number).env)
        if on_steps:
            on_steps(len(actions))


def demonstrate(env: Env, start: Start, moves: Moves = 8) -> Episode:
    """Follow the cells that the environment's `expert_path()` gives after a reset."""
    offsets, cells, taken = [(0, 0), *offsets_of(checked_moves(moves))], np.empty((0, 2)), 0

    def follow(observations: dict[int, Any]) -> list[int | None]:
        nonlocal cells, taken
        if not taken:
            cells = np.asarray(env.get_wrapper_attr("expert_path")())
            is_path = cells.ndim == 2 and len(cells) > 0
            if not (
                is_path and np.array_equal(cells[0], observations[0].get("position", cells[0]))
            ):
                raise ValueError("expert_path() must give [L, 2] cells that begin at the position")
        if (taken := taken + 1) == len(cells):
            return [None]
        if (move := tuple((cells[taken] - cells[taken - 1]).tolist())) not in offsets:
            raise ValueError(f"step {taken} of expert_path(): {list(move)} is not a move")
        return [offsets.index(move)]

    with globally_seeded([start.seed]):
        (episode,) = play(follow, [env], [start], keep_pictures=True)
    if episode.steps < len(cells) - 1:
        raise ValueError(f"step {episode.steps + 1} of expert_path(): the episode has ended")
    return replace(episode, positions=cells, goal=cells[-1])


class Player:
    """Plays evaluation episodes. Each gets a new environment, unless a reset is known to suffice.

    Args:
        make_env: a Gymnasium id, or a function that makes one; None if each start has its own.
        no_reward: the reward that counts as none.

    Attributes:
        on_steps: as for `play`.
    """

    on_steps: Callable[[int], Any] | None = None

    def __init__(
        self, make_env: Callable[..., Env] | str | None = None, no_reward: float = 0.0
    ) -> None:
        self.make_env = EnvMaker(make_env) if isinstance(make_env, str) else make_env
        self.no_reward = no_reward
        self._envs: list[Env] = []
        self._made_by: Callable[..., Env] | None = None

    def play(self, act: Act, starts: Sequence[Start], keep_pictures: bool = False) -> list[Episode]:
        """One episode for each start, all at once."""
        no_reward = 0.0 if starts[0].make_env else self.no_reward
        if not all(map(resets_wholly, self._envs)):
            self.close()
        with globally_seeded([each.seed for each in starts]):
            envs = self.envs(starts)
            return play(act, envs, starts, no_reward, keep_pictures, on_steps=self.on_steps)

    def envs(self, starts: Sequence[Start]) -> list[Env]:
        """One for each of `starts`, which all need the same kind. A level's own is not checked."""
        make_env: Any = starts[0].make_env or self.make_env
        if make_env is None:
            raise ValueError("to play these episodes, build the module with make_env")
        if make_env is not self._made_by:
            self.close()
        make = starts[0].make_env or partial(Checked, make_env)
        self._envs += [make() for _ in range(len(starts) - len(self._envs))]
        self._made_by = make_env
        return self._envs[: len(starts)]

    def close(self) -> None:
        """Close the environments."""
        while self._envs:
            self._envs.pop().close()


class _Recording:
    """An episode that is being played."""

    def __init__(
        self, env: Env, start: Start, keep_pictures: bool, loops: LoopFinder | None
    ) -> None:
        self.env, self.start, self._loops, self._most_steps = env, start, loops, MAX_STEPS
        self.pictures = StoredPictures() if keep_pictures else None
        self.lists: dict[str, list[Any]] = {n: [] for n in ("action", "reward", "position", "goal")}
        self._see(env.reset(seed=start.seed, options=start.options and dict(start.options))[0])

    def step(self, action: Any, no_reward: float) -> Episode | None:
        """Take a step. Gives the episode if that was its last."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.lists["action"].append(np.array(action))
        (rewards := self.lists["reward"]).append(reward)
        self._see(observation)
        if not (terminated or truncated or len(rewards) == self._most_steps):
            if self._loops and (period := self._loops.period(len(rewards), observation)):
                self._skip(period)
            return None
        return self.episode(outcome_of(rewards, terminated, truncated, info, no_reward), info)

    def episode(self, outcome: Outcome | None, info: Mapping[str, Any]) -> Episode:
        """What has been recorded."""
        arrays = {name: np.array(values) for name, values in self.lists.items()}
        return Episode(
            self.pictures or (),
            has_previous=self.pictures is not None,
            positions=arrays["position"] if len(arrays["position"]) else None,
            goal=arrays["goal"] if len(arrays["goal"]) else None,
            actions=arrays["action"],
            rewards=arrays["reward"].astype(np.float64),
            outcome=outcome,
            start=self.start,
            metrics=_metrics(info),
        )

    def _skip(self, period: int) -> None:
        """Leave out the loop's whole rounds, and add their rewards to this step's."""
        rewards, self._loops = self.lists["reward"], None
        rounds = (MAX_STEPS - len(rewards) - 1) // period
        self._most_steps -= rounds * period
        rewards[-1] += rounds * sum(rewards[-period:])

    def _see(self, observation: Any) -> None:
        self.observation = observation
        if self.pictures is not None:
            frames = as_frames(observation["frames"])
            if not self.pictures:
                self.pictures.append(frames[: len(frames) // 2])
            self.pictures.append(frames[len(frames) // 2 :])
            for name in {"position", "goal"} & observation.keys():
                self.lists[name].append(np.array(observation[name]))


def _metrics(info: Mapping[str, Any]) -> dict[str, float]:
    given = info.get("wayfox_metrics", {})
    try:
        return {str(name): float(value) for name, value in given.items()}
    except (AttributeError, TypeError, ValueError):
        raise EnvError(f'info["wayfox_metrics"] must map names to numbers, got {given!r}') from None
