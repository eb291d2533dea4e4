"""Collect `T` steps from `N` environments."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.typing import NDArray

from wayfox.networks.actor_critic import ActorCritic
from wayfox.networks.observations import States
from wayfox.rollouts.children import obey_only_the_parent, signals_held
from wayfox.rollouts.episodes import TRAINING_SEEDS, Env, is_gain, is_success
from wayfox.rollouts.making import Checked
from wayfox.rollouts.tally import Ended


@dataclass(frozen=True)
class Rollout:
    """`[T, N]` steps, none of which crosses an episode's end.

    Attributes:
        before: the state in which each step was taken.
        after: the state that it led to; at an episode's end, the final one.
        actions: as the policy drew them.
        rewards: the task's own.
        ended: whether the episode ended.
        terminal: whether nothing could have followed. A time limit is not terminal.
    """

    before: States
    after: States
    actions: NDArray[Any]
    rewards: NDArray[np.float64]
    ended: NDArray[np.bool_]
    terminal: NDArray[np.bool_]
    episodes: list[Ended]


class Collector:
    """Steps a vector environment with a policy. Episodes run on from one rollout to the next.

    Args:
        policy: what acts.
        make_envs: a maker for each environment.
        rng: seeds the environments and draws the actions.
        no_reward: the reward that counts as none.
        asynchronous: whether each environment has a process of its own.
    """

    def __init__(
        self,
        policy: ActorCritic,
        make_envs: Sequence[Callable[[], Env]],
        rng: np.random.Generator,
        no_reward: float = 0.0,
        asynchronous: bool = False,
    ) -> None:
        self.policy, self.rng, self.no_reward, count = policy, rng, no_reward, len(make_envs)
        apart = partial(AsyncVectorEnv, shared_memory=False)  # Text spaces cannot be shared.
        vector: Callable[..., Any] = apart if asynchronous else SyncVectorEnv
        parent = os.getpid() if asynchronous else None
        makers = [partial(_environment, make_env, parent) for make_env in make_envs]
        with signals_held() if asynchronous else nullcontext():
            # The default mode resets at the next step, which would add a false transition.
            self.envs = vector(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)
        observations, _ = self.envs.reset(seed=rng.integers(*TRAINING_SEEDS, count).tolist())
        self._states = policy.layout.pack(observations, count)
        self._rewards, self._lengths = np.zeros(count), np.zeros(count, int)
        self._gained = np.zeros(count, bool)

    def collect(self, steps: int) -> Rollout:
        """The next `steps` steps of each environment."""
        layout, count = self.policy.layout, len(self._states)
        before, after = np.empty((2, steps, count), layout.dtype)
        ended, terminal = np.zeros((2, steps, count), bool)
        rewards, actions, episodes = np.empty((steps, count)), [], []
        for t in range(steps):
            before[t] = self._states
            actions.append(self.policy.sample(self._states, self.rng))
            result = self.envs.step(self.policy.for_environment(actions[t]))
            observations, rewards[t], terminated, truncated, infos = result
            after[t] = self._states = layout.pack(observations, count)
            gains = is_gain(rewards[t], self.no_reward)
            self._rewards += rewards[t]
            self._lengths += 1
            self._gained |= gains
            for env in np.flatnonzero(terminated | truncated).tolist():
                after[t, env] = layout.pack(infos["final_obs"][env])[0]
                # ViZDoom sets both flags on a time-out; so does a goal reached on the last step.
                ended[t, env] = True
                terminal[t, env] = terminated[env] and (gains[env] or not truncated[env])
                episodes.append(self._close(t, env, infos["final_info"]))
        return Rollout(before, after, np.stack(actions), rewards, ended, terminal, episodes)

    def _close(self, step: int, env: int, infos: dict[str, Any]) -> Ended:
        told = "is_success" in infos and infos["_is_success"][env]
        won = is_success(
            {"is_success": infos["is_success"][env]} if told else {}, self._gained[env]
        )
        episode = Ended(step, env, float(self._rewards[env]), int(self._lengths[env]), won)
        self._rewards[env], self._lengths[env], self._gained[env] = 0, 0, False
        return episode


def _environment(make_env: Callable[[], Env], parent: int | None) -> Env:
    if parent not in (None, os.getpid()):
        obey_only_the_parent()
    return Checked(make_env)
