"""Where a step of the published suites goes: `python -m benchmarks.suites`.

It times two rollouts of each preset on one thread. The simulator's time is that of stepping the
vector environment. It needs the extras atari, doom and fetch.
"""

import time
from collections.abc import Callable
from typing import Any, cast

import torch
from pytorch_lightning.callbacks import LambdaCallback

from wayfox.conf import Config, load_config
from wayfox.experiments.fitting.trainer import build_trainer, quiet_lightning
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.tasks import task_of

_WARM_UP, _TIMED = 2, 2
_TRAINER = {"accelerator": "cpu", "enable_progress_bar": False, "limit_val_batches": 0}


def rates(config: Config) -> tuple[float, float]:
    """The steps a second, and the simulator's share of the time."""
    module = cast(Any, recipe_of(config).module(task_of(config), trains=True))
    ends, simulated = [], [0.0]

    def timed(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def call(actions: Any) -> Any:
            begun, result = time.perf_counter(), step(actions)
            simulated[0] += time.perf_counter() - begun
            return result

        return call

    def note(*_: Any) -> None:
        ends.append(time.perf_counter())
        if len(ends) == _WARM_UP:
            module.collector.envs.step = timed(module.collector.envs.step)

    with quiet_lightning():
        arguments = {**_TRAINER, "max_steps": _WARM_UP + _TIMED}
        build_trainer(arguments, [LambdaCallback(on_train_batch_end=note)]).fit(module)
    seconds = ends[-1] - ends[_WARM_UP - 1]
    return _TIMED * config.ppo.envs * config.ppo.rollout / seconds, simulated[0] / seconds


def main() -> None:
    """Print the table."""
    torch.set_num_threads(1)
    print("| preset | steps a second | the simulator's share | hours for a full run |")
    print("| --- | --- | --- | --- |")
    for name in ("sprl_doom", "sprl_fetch", "sprl_montezuma"):
        rate, share = rates(config := load_config([f"experiment={name}"]))
        full = config.trainer["max_steps"] * config.ppo.envs * config.ppo.rollout
        print(f"| `{name}` | {rate:,.0f} | {share:.0%} | {full / rate / 3600:.1f} |", flush=True)


if __name__ == "__main__":
    main()
