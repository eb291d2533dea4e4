"""Learning from play: its speed, and Gameworld's own measure. python -m benchmarks.play [part]

Importing this registers `NoopFreeway-v0`, Atari's Freeway under DIAMOND's protocol.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch

from benchmarks.targets import Targets, run_parts
from wayfox.conf import load_config
from wayfox.experiments import load_policy, train
from wayfox.lightning_modules import PlayModule
from wayfox.rollouts.boards.search import find_board
from wayfox.rollouts.boards.seeing import Repeated

_RELEASE, _ACTIONS = "1b56c97", 300
_TRAFFIC = ["experiment=nap_play", "env.id=wayfox/Traffic-v0", "play.pictures_only=true"]
_TRAFFIC += ["env.kwargs.height=10", "env.kwargs.width=10", "trainer.accelerator=cpu"]

_GAMEWORLD_FRAMES, _AXIOM = 10_000, {"Fruits": 182, "Explode": 180, "Cross": -68}

_TEST_FRAMES = 1000
"""Some games never end. In training, each of the 16 environments plays fewer frames than this."""


def speed(targets: Targets) -> None:
    """A whole run with its test and report, beside release 0.2.0's; and one action."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", "--prefix=release/", _RELEASE])
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        trees = [Path(folder, "release"), Path(__file__).parents[1]]
        with ThreadPoolExecutor(2) as pool:  # At once, since a shared machine's speed drifts.
            before, now = pool.map(_seconds, trees, [Path(folder, "before"), Path(folder, "now")])
        targets.note("a run of 10,000 steps in release 0.2.0", f"{before:.0f} s")
        targets.check("a run of 10,000 steps", now, "at most", round(before / 2), " s")
        policy = load_policy(Path(folder, "now"))
    torch.set_num_threads(1)  # Processor time would count a second thread's waiting too.
    env, seconds = gym.make("wayfox/Traffic-v0", height=10, width=10), []
    for seed in range(_ACTIONS):
        observation, started = env.reset(seed=seed)[0], time.process_time()
        policy.reset()
        policy(observation)
        seconds.append(time.process_time() - started)
    targets.check("one action", 1000 * statistics.median(seconds), "at most", 10, " ms")


def gameworld(targets: Targets) -> None:
    """All reward in the first 10,000 frames, beside AXIOM's; and the mean return afterwards."""
    for game, published in _AXIOM.items():
        name = f"Gameworld-{game}-v0"
        keys = [f"env.id={name}", f"play.steps={_GAMEWORLD_FRAMES // find_board(name).repeat}"]
        keys += ["data.val_levels=1", "data.test_levels=4", "env.render=false"]
        keys += [f"env.kwargs.max_episode_steps={_TEST_FRAMES}"]
        with tempfile.TemporaryDirectory() as folder:
            finished = train(load_config(["experiment=nap_play", *keys, f"out={folder}"]))
            replay = PlayModule.load_from_checkpoint(f"{folder}/checkpoints/last.ckpt").replay
        targets.note(f"{game}, in training", f"{replay.rewards.sum():g}; AXIOM has {published}")
        results = finished.results if finished else {}
        policy, random = results["test"]["reward"], results["controls"]["random"]["reward"]
        targets.note(f"{game}, afterwards", f"{policy:g}; random play has {random:g}")


def _seconds(tree: Path, out: Path) -> float:
    """The processor time of that tree's `train.py`, on one thread."""
    env = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "train.py", *_TRAFFIC, f"out={out}"]
    with subprocess.Popen(command, cwd=tree, env=env, stdout=sys.stderr) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"the run in {tree} failed")
    return usage.ru_utime + usage.ru_stime


class _RandomStart(gym.Wrapper[Any, Any, Any, Any]):
    """Each game begins with 1 to 30 frames of doing nothing."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.env.reset(seed=seed, options=options)
        for _ in range(self.np_random.integers(1, 31)):
            observation, *_, info = self.env.step(0)
        return observation, info


def noop_freeway(**kwargs: Any) -> gym.Env[Any, Any]:
    """No sticky actions, a random start, and four frames a step."""
    game = gym.make("ale_py:ALE/Freeway-v5", frameskip=1, repeat_action_probability=0.0, **kwargs)
    return Repeated(lambda: _RandomStart(game), 4)()


gym.register("NoopFreeway-v0", f"{__name__}:noop_freeway")

if __name__ == "__main__":
    sys.exit(run_parts([speed, gameworld], sys.argv[1:]))
