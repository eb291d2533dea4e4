"""PPO's and SPRL's speed beside Stable-Baselines3's: `python -m benchmarks.rl_speed [PART...]`.

`vectors` trains on MiniGrid's DoorKey-8x8 with the `sprl` preset, and needs the extra `envpool`.
`pictures` trains DQN's convolutions on Montezuma's Revenge at 84x84, and needs the extra `atari`.
All get the same settings and networks. Each rate is that of the fastest of a few rollouts with its
update, in steps for each second of CPU time, threads included. It exits 1 if a target is missed.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.wrappers import FlattenObservation
from minigrid.wrappers import ImgObsWrapper
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LambdaCallback
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.stable_baselines import Pooled, their_ppo
from benchmarks.targets import Targets, run_parts
from wayfox.conf import load_config
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.tasks import task_of
from wayfox.rollouts import EnvMaker

_TASK = "MiniGrid-DoorKey-8x8-v0"
_PICTURES = (
    "experiment=sprl env.id=wayfox/MontezumaRevenge-v0 ppo.envs=8 ppo.rollout=128 ppo.epochs=2"
    " ppo.hidden=256 optimizer.lr=0.00025 rnet.k=8 rnet.negative_bias=20 rnet.batches=12"
    " rnet.batch_size=32"
)
_WARM_UP, _TIMED = 2, 2
"""Rollouts. RNet has its first triplets by the end of the warm-up."""

_QUIET: dict[str, Any] = dict.fromkeys(
    ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
)


def ours(keys: str, precision: Any = None) -> float:
    """The steps a second."""
    config, ends = load_config(keys.split()), []
    note = LambdaCallback(on_train_batch_end=lambda *_: ends.append(time.process_time()))
    Trainer(
        max_steps=_WARM_UP + _TIMED,
        accelerator="cpu",
        precision=precision,
        callbacks=note,
        **_QUIET,
    ).fit(recipe_of(config).module(task_of(config), trains=True))
    return config.ppo.envs * config.ppo.rollout / float(np.diff(ends)[-_TIMED:].min())


def theirs(model: PPO) -> float:
    """The same."""
    steps, ends = model.n_envs * model.n_steps, []
    for _ in range(1 + _TIMED):
        model.learn(steps, reset_num_timesteps=False)
        ends.append(time.process_time())
    return float(steps / np.diff(ends).min())


def fastest(targets: Targets, runs: dict[str, Callable[[], float]], turns: int) -> list[float]:
    """Each run's best rate. They take turns, so that a busy machine slows all alike."""
    rates: list[float] = np.max([[run() for run in runs.values()] for _ in range(turns)], axis=0)
    for name, rate in zip(runs, rates, strict=True):
        targets.note(name, f"{rate:,.0f} steps/s")
    return rates


def vectors(targets: Targets) -> None:
    """In envpool, and in `minigrid` itself."""

    def flat_minigrid() -> Any:
        return FlattenObservation(ImgObsWrapper(EnvMaker(_TASK)()))

    runs = {
        "PPO, envpool": lambda: ours(f"experiment=sprl method=ppo env.id=envpool:{_TASK}"),
        "SPRL, envpool": lambda: ours(f"experiment=sprl env.id=envpool:{_TASK}"),
        "theirs, envpool": lambda: theirs(their_ppo(Pooled(_TASK, 64))),
        "theirs, minigrid": lambda: theirs(their_ppo(make_vec_env(flat_minigrid, 64))),
    }
    ppo, sprl, pooled, plain = fastest(targets, runs, turns=3)
    targets.check("PPO in envpool over theirs in minigrid", ppo / plain, "at least", 10, "", 3)
    targets.check("PPO over theirs, in envpool", ppo / pooled, "at least", 2, "", 1)
    targets.check("SPRL over PPO, in envpool", sprl / ppo, "at least", 0.6, "")


def pictures(targets: Targets) -> None:
    """Also in bfloat16, which is fast only on a CPU that has instructions for it."""
    config = load_config(_PICTURES.split())
    ppo, layers = config.ppo, [config.ppo.hidden] * 2

    def their_model() -> PPO:
        return PPO(
            "CnnPolicy",
            make_vec_env(EnvMaker(str(config.env.id)), ppo.envs),
            n_steps=ppo.rollout,
            batch_size=ppo.envs * ppo.rollout // ppo.minibatches,
            n_epochs=ppo.epochs,
            policy_kwargs={"features_extractor_kwargs": {"features_dim": 256}, "net_arch": layers},
            device="cpu",
        )

    runs = {
        "PPO, pictures": lambda: ours(f"{_PICTURES} method=ppo"),
        "SPRL, pictures": lambda: ours(_PICTURES),
        "theirs, pictures": lambda: theirs(their_model()),
        "PPO, pictures, bf16-mixed": lambda: ours(f"{_PICTURES} method=ppo", "bf16-mixed"),
    }
    plain, sprl, other, _ = fastest(targets, runs, turns=1)
    targets.check("PPO over theirs, on pictures", plain / other, "at least", 2, "", 0.8)
    targets.check("SPRL over PPO, on pictures", sprl / plain, "at least", 0.7, "", 0.55)


if __name__ == "__main__":
    torch.set_num_threads(1)
    raise SystemExit(run_parts([vectors, pictures], sys.argv[1:]))
