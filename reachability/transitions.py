"""What a vector environment returns, as transitions that never cross an episode's end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, error
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from wayfox.envs.episode import Outcome
from wayfox.envs.errors import EnvError
from wayfox.envs.outcomes import SUCCESS_KEYS, is_gain, outcome_of
from wayfox.networks.observations import ObservationLayout, States


@dataclass(frozen=True, order=True)
class Ended:
    """An episode that ended in the environment `env`, at `step` of its rollout.

    Attributes:
        escapes: whether an agent might choose this end only to avoid our charges. That is so for a
            crash, and for an unknown outcome whose last reward is 0. Any other reward gives the
            task's own reason to end the episode or to go on.
    """

    step: int
    env: int
    reward: float
    length: int
    outcome: Outcome
    escapes: bool = False


@dataclass(frozen=True)
class Steps:
    """`T` steps of `N` environments, as `[T, N]` arrays, and the episodes that ended in them.

    Attributes:
        before: the state in which each step was taken.
        after: the state that it led to; at an episode's end, the final one.
        rewards: the task's own.
        ended: whether the episode ended.
        terminal: whether nothing could have followed. A time limit is not terminal.
        idle: whether the environment only reset, and ignored its action. Such a step is an episode
            of its own with no reward, too short for a window or a triplet.
    """

    before: States
    after: States
    rewards: NDArray[np.float64]
    ended: NDArray[np.bool_]
    terminal: NDArray[np.bool_]
    idle: NDArray[np.bool_]
    episodes: list[Ended]


def joined(steps: Sequence[Steps]) -> Steps:
    """The steps one after the other."""
    *arrays, episodes = zip(*(vars(each).values() for each in steps), strict=True)
    # Without a type, NumPy would search slowly for a common one of the records.
    whole: Any = (np.concatenate(each, dtype=each[0].dtype) for each in arrays)
    return Steps(*whole, sum(episodes, []))  # type: ignore[call-arg]  # noqa: RUF017


def contents(states: States) -> list[bytes]:
    """The bytes of each of `[M]` states."""
    return list(np.ascontiguousarray(states).view(f"V{states.itemsize}").tolist())


def digests(states: States) -> list[int]:
    """A number for each, by which it is known again. A picture is too large to keep for that."""
    return list(map(hash, contents(states)))


def name_of(env: Any) -> str:
    """What messages call an environment or a vector environment."""
    inner = getattr(env, "unwrapped", env)
    return str(getattr(getattr(inner, "spec", None), "id", type(inner).__name__))


class TransitionReader:
    """Follows `count` environments, and raises an `EnvError` where one breaks its contract.

    Args:
        space: one environment's observation space.
        mode: when they reset by themselves.
        name: for messages.
        no_reward: the reward that counts as none.
        final_info: changes an episode's last info, given its rewards and its two flags.

    Attributes:
        states: `[N]`, in which the next steps are taken.
    """

    def __init__(
        self,
        space: Space[Any],
        count: int,
        mode: Any,
        name: str,
        no_reward: float = 0.0,
        final_info: Callable[..., Any] | None = None,
    ) -> None:
        self._final_info = final_info or (lambda rewards, terminated, truncated, info: info)
        self.layout = ObservationLayout(space)
        self.count, self.name, self.no_reward = count, name, no_reward
        self.states, self._mode = np.empty(0, self.layout.dtype), AutoresetMode(mode)
        self._rewards: list[list[float]] = [[] for _ in range(count)]
        self._idle, self._steps = np.zeros(count, bool), 0

    def reset(self, observations: Any, which: NDArray[np.bool_] | None = None) -> list[int]:
        """Begin episodes in all environments, or in those that `which` marks, and list those."""
        self.states = self._packed(observations, self.count)
        envs = list(range(self.count)) if which is None else np.flatnonzero(which).tolist()
        self._idle[envs] = False
        for env in envs:
            self._rewards[env] = []
        return envs

    def step(self, result: Any, t: int = 0) -> Steps:
        """Read what the vector environment's `step` returned, as step `t` of a rollout."""
        observations, rewards, terminated, truncated, infos = result
        if not len(self.states):
            raise error.ResetNeeded("call reset() before step()")
        self._steps += 1
        before, idle = self.states, self._idle
        self.states = after = self._packed(observations, self.count)
        rewards = np.where(idle, self.no_reward, np.asarray(rewards, np.float64).reshape(-1))
        if not np.isfinite(rewards).all():
            raise self._error("the reward is NaN or infinite")
        for history, reward in zip(self._rewards, rewards.tolist(), strict=True):
            history.append(reward)

        ended, episodes = np.logical_or(terminated, truncated) | idle, []
        terminal, self._idle = np.zeros((2, self.count), bool)
        for env in np.flatnonzero(ended).tolist():
            history, self._rewards[env] = self._rewards[env], []
            if idle[env]:
                continue
            if (final := self._entry(infos, env, "final_obs")) is not None:
                after = after.copy() if after is self.states else after
                after[env] = self._packed(final)[0]
            elif self._mode is AutoresetMode.SAME_STEP:
                raise self._error('it resets within a step, but gave no info["final_obs"]')
            self._idle[env] = final is None and self._mode is AutoresetMode.NEXT_STEP
            flags = bool(terminated[env]), bool(truncated[env])
            # ViZDoom sets both flags on a time-out; so does a goal reached on the last step.
            terminal[env] = flags[0] and (not flags[1] or is_gain(history[-1], self.no_reward))
            info = self._final_info(history, *flags, self._last_info(infos, env))
            outcome = outcome_of(history, *flags, info, self.no_reward)
            escapes = outcome == "crash" or (outcome == "ended" and history[-1] == 0)
            episodes.append(Ended(t, env, sum(history), len(history), outcome, escapes))
        arrays: Any = (each[None] for each in (before, after, rewards, ended, terminal, idle))
        return Steps(*arrays, episodes)  # type: ignore[call-arg]

    def _last_info(self, infos: Any, env: int) -> dict[str, Any]:
        paths = [(*place, name) for place in ((), ("final_info",)) for name in SUCCESS_KEYS]
        found = [(path[-1], self._entry(infos, env, *path)) for path in paths]
        return {name: value for name, value in found if value is not None}

    def _entry(self, infos: Any, env: int, *path: str) -> Any:
        """One environment's part of nested dicts of batches, or of a list of dicts; or None."""
        if isinstance(infos, Mapping) and not path:
            return {name: self._entry(infos, env, name) for name in infos if name[:1] != "_"}
        if isinstance(infos, Mapping):
            is_there = f"_{path[0]}" not in infos or infos[f"_{path[0]}"][env]
            return self._entry(infos.get(path[0]), env, *path[1:]) if is_there else None
        if infos is not None and len(infos) != self.count:
            raise self._error(f"its info has {len(infos)} entries for {self.count} environments")
        found = None if infos is None else infos[env]
        for name in path:
            found = (found or {}).get(name)
        return found

    def _packed(self, observations: Any, count: int | None = None) -> States:
        try:
            return self.layout.pack(observations, count)
        except EnvError as fault:
            raise self._error(str(fault)) from None

    def _error(self, cause: str) -> EnvError:
        return EnvError(f"the environment {self.name}, at step {self._steps}: {cause}")
