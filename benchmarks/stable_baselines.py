"""Stable-Baselines3 with and without `ShortestPathCost`: `python -m benchmarks.stable_baselines`.

Both have the PPO settings and the networks of the `sprl` preset, on observations that
`VecNormalize` standardises. They are scored ten times on 32 episodes. It needs the extra `envpool`,
and exits 1 if a target is missed.
"""

import math
import time
from statistics import fmean
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from scipy import stats
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

from benchmarks.sprl import interval
from benchmarks.targets import Targets
from wayfox.envs.pools import Pool
from wayfox.lightning_modules import PpoSettings
from wayfox.lightning_modules.rl.ppo import DEFAULT_OPTIMIZATION
from wayfox.reachability import ShortestPathCost

_TASKS = ("DoorKey-6x6", "DoorKey-8x8", "LavaCrossingS9N1", "KeyCorridorS3R2")
_SEEDS, _VALIDATIONS, _ROLLOUTS, _EPISODES = range(3), 10, 6, 32
_SETTINGS = PpoSettings()


class Pooled(VecEnv):  # type: ignore[misc]
    """envpool's views of a MiniGrid task, as vectors, for Stable-Baselines3."""

    def __init__(self, task: str, count: int, first_seed: int = 0) -> None:
        self.pool, self.seeds = Pool(task, count), range(first_seed, first_seed + count)
        seen: Any = self.pool.single_observation_space
        flat = spaces.Box(0, 255, (spaces.flatdim(seen["image"]),))  # Its buffers take this type.
        super().__init__(count, flat, self.pool.single_action_space)

    def reset(self) -> Any:
        """Begin all episodes."""
        return self.pool.reset(seed=self.seeds)[0]["image"].reshape(self.num_envs, -1)

    def step_async(self, actions: Any) -> None:
        """Keep the actions."""
        self.actions = actions

    def step_wait(self) -> Any:
        """Take them."""
        seen, rewards, terminated, truncated, last = self.pool.step(self.actions)
        infos: list[dict[str, Any]] = [{} for _ in rewards]
        for env in np.flatnonzero(terminated | truncated):
            infos[env]["terminal_observation"] = last["final_obs"]["image"][env].ravel()
            infos[env]["TimeLimit.truncated"] = truncated[env]
        return seen["image"].reshape(self.num_envs, -1), rewards, terminated | truncated, infos

    def get_attr(self, *_: Any, **__: Any) -> list[None]:
        """There is nothing to get, set, call or close."""
        return [None] * self.num_envs

    set_attr = env_method = env_is_wrapped = close = get_attr


def their_ppo(envs: Any, seed: int = 0) -> PPO:
    """With our settings. An `epsilon` of 0.01 bounds the scaling as our encoder does."""
    model = PPO(
        "MlpPolicy",
        VecNormalize(envs, norm_reward=False, epsilon=0.01),
        learning_rate=DEFAULT_OPTIMIZATION.lr,
        n_steps=_SETTINGS.rollout,
        batch_size=_SETTINGS.envs * _SETTINGS.rollout // _SETTINGS.minibatches,
        n_epochs=_SETTINGS.epochs,
        gae_lambda=_SETTINGS.gae_lambda,
        ent_coef=_SETTINGS.entropy,
        seed=seed,
        device="cpu",
    )
    torch.nn.init.zeros_(model.policy.value_net.weight)
    return model


def run(task: str, seed: int, wrapped: bool) -> tuple[float, float]:
    """The mean validation success over training in percent, and the steps a second."""
    envs = Pooled(task := f"MiniGrid-{task}-v0", _SETTINGS.envs, 1000 * (seed + 1))
    model = their_ppo(ShortestPathCost(envs, seed=seed) if wrapped else envs, seed)
    scored = VecNormalize(VecMonitor(Pooled(task, _EPISODES)), training=False, epsilon=0.01)
    scored.obs_rms, seconds, won = model.get_vec_normalize_env().obs_rms, 0.0, []
    for _ in range(_VALIDATIONS):
        begun = time.perf_counter()
        model.learn(_ROLLOUTS * _SETTINGS.envs * _SETTINGS.rollout, reset_num_timesteps=False)
        seconds += time.perf_counter() - begun
        rewards: Any = evaluate_policy(model, scored, _EPISODES, False, return_episode_rewards=True)
        won += [each > 0 for each in rewards[0]]
    return 100 * fmean(won), model.num_timesteps / seconds


def main() -> int:
    """Print the table."""
    torch.set_num_threads(1)
    targets, ahead = Targets(), 0
    for task in _TASKS:
        plain, wrapped = (np.array([run(task, s, w) for s in _SEEDS]).T for w in (False, True))
        for name, (shares, rates) in (("alone", plain), ("with the wrapper", wrapped)):
            targets.note(f"{task}, {name}", f"{interval(shares)}%; {rates.mean():,.0f} steps/s")
        lead = wrapped[0].mean() - plain[0].mean()
        error = round(math.hypot(stats.sem(wrapped[0]), stats.sem(plain[0])), 1)
        targets.check(f"{task}: the wrapper's lead", lead, "at least", -error, "")
        ahead += lead > error
    targets.check("tasks with a lead of more than one standard error", ahead, "at least", 2, "")
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
