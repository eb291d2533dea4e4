"""Collect `T` steps from `N` environments."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from torch import Tensor

from wayfox.envs.errors import EnvError
from wayfox.envs.outcomes import SUCCESS_KEYS
from wayfox.envs.pools import Pool
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.reachability.transitions import Steps, TransitionReader, joined, name_of
from wayfox.rollouts.children import obey_only_the_parent, signals_held
from wayfox.rollouts.episodes import TRAINING_SEEDS
from wayfox.rollouts.making import Checked, Env, vector_form


class Collector:
    """Steps `count` environments with a policy. Episodes run on from one rollout to the next.

    Args:
        policy: what acts.
        make_env: makes one environment. Its own vector form is used if it has one.
        rng: seeds the environments and draws the actions.
        no_reward: the reward that counts as none.
        asynchronous: whether the environments step at the same time, on several cores.
    """

    def __init__(
        self,
        policy: ActorCritic,
        make_env: Callable[[], Env],
        count: int,
        rng: np.random.Generator,
        no_reward: float = 0.0,
        asynchronous: bool = False,
    ) -> None:
        self.policy, self.rng, self.hidden = policy, rng, policy.initial_hidden(count)
        own = vector_form(make_env, count, asynchronous)
        self.envs = envs = own or _side_by_side(make_env, count, asynchronous)
        seen, mode = envs.single_observation_space, envs.metadata.get("autoreset_mode", "NextStep")
        final_info = getattr(make_env, "final_info", None)
        self.transitions = TransitionReader(seen, count, mode, name_of(envs), no_reward, final_info)
        is_alike = self.transitions.layout.dtype == policy.layout.dtype
        if not is_alike or envs.single_action_space != policy.space:
            envs.close()
            raise EnvError(
                f"the environment observes {seen} and takes {envs.single_action_space}, but the"
                f" model was built for {policy.observation_space} and {policy.space}"
            )
        seeds = rng.integers(*TRAINING_SEEDS, count).tolist()
        takes_one_seed = own is not None and not isinstance(own.unwrapped, Pool)
        self.transitions.reset(envs.reset(seed=seeds[0] if takes_one_seed else seeds)[0])

    def collect(self, length: int) -> tuple[Steps, Tensor, Tensor]:
        """The next `length` steps, and the `[T·N, ...]` samples and hidden states before them."""
        steps, samples, hiddens = [], [], []
        for t in range(length):
            drawn, hidden = self.policy.sample(self.transitions.states, self.hidden, self.rng)
            result = self.envs.step(self.policy.for_environment(drawn).numpy())
            steps.append(self.transitions.step(result, t))
            samples.append(drawn)
            hiddens.append(self.hidden)
            self.hidden = hidden * torch.from_numpy(~steps[t].ended.T).to(hidden.device)
        return joined(steps), torch.cat(samples).to(hidden.device), torch.cat(hiddens)


def _side_by_side(make_env: Callable[[], Env], count: int, asynchronous: bool) -> Any:
    apart = partial(AsyncVectorEnv, shared_memory=False)  # Text spaces cannot be shared.
    vector: Callable[..., Any] = apart if asynchronous else SyncVectorEnv
    makers = [partial(_Member, make_env, os.getpid())] * count
    with signals_held() if asynchronous else nullcontext():
        return vector(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)


class _Member(gym.Wrapper[Any, Any, Any, Any]):
    """Passes on only what an `info` says of success, since Gymnasium cannot batch just anything."""

    def __init__(self, make_env: Callable[[], Env], parent: int) -> None:
        if parent != os.getpid():
            obey_only_the_parent()
        super().__init__(Checked(make_env))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=seed, options=options)[0], {}

    def step(self, action: Any) -> Any:
        seen, reward, terminated, truncated, info = self.env.step(action)
        names = SUCCESS_KEYS if terminated or truncated else ()
        success = {name: bool(info[name]) for name in names if info.get(name) is not None}
        return seen, reward, terminated, truncated, success
