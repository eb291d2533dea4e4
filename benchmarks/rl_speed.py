"""PPO's and SPRL's speed beside Stable-Baselines3's: `python -m benchmarks.rl_speed`.

All train on MiniGrid's DoorKey-8x8 with the settings and the networks of the `sprl` preset. Each
rate is the best of several short turns, in steps for each second of CPU time, envpool's threads
included. It needs the extra `envpool`, and exits 1 if a target is missed.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.wrappers import FlattenObservation
from minigrid.wrappers import ImgObsWrapper
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LambdaCallback
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.stable_baselines import Pooled, their_ppo
from benchmarks.targets import Targets
from wayfox.lightning_modules import PpoModule, PpoSettings, SprlModule
from wayfox.networks import ActorCritic, Encoder
from wayfox.rollouts import EnvMaker

_TASK, _SETTINGS, _TURNS, _ROLLOUTS = "MiniGrid-DoorKey-8x8-v0", PpoSettings(), 3, 3
_STEPS = _SETTINGS.envs * _SETTINGS.rollout
_QUIET = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")


def flat_minigrid() -> Any:
    """The task's views as vectors, as `Pooled` gives them."""
    return FlattenObservation(ImgObsWrapper(EnvMaker(_TASK)()))


def ours(kind: type[PpoModule], name: str) -> float:
    """The seconds of the fastest rollout with its update."""
    env, ends = EnvMaker(name)(), []
    model = ActorCritic(Encoder(env.observation_space), env.observation_space, env.action_space)
    note = LambdaCallback(on_train_batch_end=lambda *_: ends.append(time.process_time()))
    quiet: dict[str, Any] = dict.fromkeys(_QUIET, False)
    trainer = Trainer(max_steps=_ROLLOUTS + 1, accelerator="cpu", callbacks=note, **quiet)
    trainer.fit(kind(model, name, _SETTINGS))
    return float(np.diff(ends).min())


def theirs(envs: Any) -> float:
    """The same."""
    model, ends = their_ppo(envs), []
    for _ in range(_ROLLOUTS + 1):
        model.learn(_STEPS, reset_num_timesteps=False)
        ends.append(time.process_time())
    return float(np.diff(ends).min())


def main() -> int:
    """Print the table."""
    torch.set_num_threads(1)
    runs: dict[str, Callable[[], float]] = {
        "PPO, envpool": lambda: ours(PpoModule, f"envpool:{_TASK}"),
        "SPRL, envpool": lambda: ours(SprlModule, f"envpool:{_TASK}"),
        "PPO, minigrid": lambda: ours(PpoModule, _TASK),
        "theirs, envpool": lambda: theirs(Pooled(_TASK, _SETTINGS.envs)),
        "theirs, minigrid": lambda: theirs(make_vec_env(flat_minigrid, _SETTINGS.envs)),
    }
    seconds = np.min([[run() for run in runs.values()] for _ in range(_TURNS)], axis=0)
    rates, targets = dict(zip(runs, _STEPS / seconds, strict=True)), Targets()
    for name, rate in rates.items():
        targets.note(name, f"{rate:,.0f} steps/s")
    for faster, slower, ratio in (
        ("PPO, envpool", "theirs, minigrid", 10),
        ("PPO, envpool", "theirs, envpool", 2),
        ("SPRL, envpool", "PPO, envpool", 0.6),
    ):
        targets.check(
            f"{faster} over {slower}", rates[faster] / rates[slower], "at least", ratio, ""
        )
    return int(targets.missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
