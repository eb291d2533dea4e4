"""Our PPO and our wrapper beside Stable-Baselines3: `python -m benchmarks.stable_baselines`.

Both train on four rooms at 7x7 with the `ppo` preset's settings, one after the other. The rates
count the training loops alone. It exits 1 if a target is missed.
"""

import time
from statistics import fmean
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.targets import Targets
from wayfox.conf import Config, load_config
from wayfox.experiments.fitting.trainer import build_trainer, quiet_lightning
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.tasks import task_of
from wayfox.reachability import ShortestPathCost
from wayfox.rollouts.tally import Ended, Tally

_TASK, _ROLLOUTS, _SEEDS = "wayfox/FourRooms-7x7-v0", 50, range(3)


def ours(config: Config) -> tuple[float, float]:
    """The mean success over training, and the steps a second."""
    torch.manual_seed(config.seed)
    recipe, task = recipe_of(config), task_of(config)
    module, data = recipe.module(task, trains=True), recipe.data(task, trains=True)
    with quiet_lightning():
        trainer = build_trainer(config.trainer, [])
        begun = time.perf_counter()
        trainer.fit(module, datamodule=data)
    found = module.further_results()
    return found["mean_success"], found["env_steps"] / (time.perf_counter() - begun)


def theirs(config: Config, wrapped: bool = False) -> tuple[float, float]:
    """The same, with the same settings and networks, counted by the same `Tally`."""
    ppo, tally, ended = config.ppo, Tally(), []
    envs = make_vec_env(lambda: gym.make(_TASK), n_envs=ppo.envs, seed=config.seed)
    model = PPO(
        "MlpPolicy",
        ShortestPathCost(envs, seed=config.seed) if wrapped else envs,
        learning_rate=config.optimizer.lr,
        n_steps=ppo.rollout,
        batch_size=ppo.envs * ppo.rollout // ppo.minibatches,
        n_epochs=ppo.epochs,
        gamma=ppo.gamma,
        gae_lambda=ppo.gae_lambda,
        clip_range=ppo.clip,
        ent_coef=ppo.entropy,
        vf_coef=ppo.value_weight,
        max_grad_norm=ppo.max_grad_norm,
        seed=config.seed,
        device="cpu",
    )
    torch.nn.init.zeros_(model.policy.value_net.weight)

    def count(local: dict[str, Any], _: object) -> bool:
        step = local["n_steps"]
        for env, info in enumerate(local["infos"]):
            if episode := info.get("episode"):  # The monitor is inside the wrapper: raw rewards.
                ended.append(Ended(step, env, episode["r"], episode["l"], episode["r"] > 0))
        if step == ppo.rollout - 1:
            tally.add(ended, ppo.rollout, ppo.envs)
            ended.clear()
        return True

    begun = time.perf_counter()
    model.learn(_ROLLOUTS * ppo.envs * ppo.rollout, callback=count)
    return tally.mean_success, tally.env_steps / (time.perf_counter() - begun)


def main() -> int:
    """Print the table."""
    torch.set_num_threads(1)
    keys = ["experiment=ppo", f"env.id={_TASK}", f"trainer.max_steps={_ROLLOUTS}"]
    keys += [
        "trainer.accelerator=cpu",
        "trainer.limit_val_batches=0",
        "trainer.enable_progress_bar=false",
    ]
    configs = [load_config([*keys, f"seed={seed}"]) for seed in _SEEDS]
    runs = [(ours(each), theirs(each), theirs(each, wrapped=True)) for each in configs]

    targets, means = Targets(), []
    names = ("our PPO", "Stable-Baselines3", "Stable-Baselines3 with `ShortestPathCost`")
    for name, seeds in zip(names, zip(*runs, strict=True), strict=True):
        successes, rates = zip(*seeds, strict=True)
        means.append((fmean(successes), fmean(rates)))
        each = ", ".join(f"{share:.1%}" for share in successes)
        targets.note(name, f"mean success {means[-1][0]:.1%} ({each}); {means[-1][1]:,.0f} steps/s")
    targets.check("our mean success over theirs", means[0][0] / means[1][0], "at least", 0.95, "")
    targets.check("our steps a second over theirs", means[0][1] / means[1][1], "at least", 1, "")
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
