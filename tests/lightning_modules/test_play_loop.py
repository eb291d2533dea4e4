"""The loop that the methods which learn from play share, under a plain Trainer."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import ModelCheckpoint

from wayfox.datamodules import PlayData, RolloutData
from wayfox.lightning_modules.play.loop import PlayLoop

pytestmark = pytest.mark.filterwarnings("ignore:.*(no optimizer|returned `None`|val_dataloader)")

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


class Walk(gym.Env):
    """It shows its step and a random number, pays the action, and ends after seven steps."""

    observation_space = gym.spaces.Box(0, 255, (2, 1, 1), np.uint8)
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = -1
        return self.step(0)[0], {}

    def step(self, action):
        self.time += 1
        seen = np.array([self.time, self.np_random.integers(256)], np.uint8).reshape(2, 1, 1)
        ends = self.time == 7
        return seen, action / 3, ends and action > 0, ends and action < 2, {"success": ends}


class Counting(PlayLoop):
    envs = 2

    def __init__(self, steps=40):
        super().__init__(Walk, steps, memory=100)
        self.model, self.seen = torch.nn.Identity(), []

    def viewed(self, env):
        return env

    def explorer(self, rng):
        return lambda seen: rng.integers(3, size=len(seen))

    def round_steps(self, played):
        return 9

    def begin_round(self):
        return 3

    def configure_optimizers(self):
        return None

    def training_step(self, update):
        self.seen.append((self.current_epoch, *update[:2]))


def fitted(module, data=None, saved=None, callbacks=(), **keys):
    keys = {"max_epochs": -1, "enable_checkpointing": bool(callbacks), **QUIET, **keys}
    trainer = Trainer(accelerator="cpu", callbacks=list(callbacks), **keys)
    trainer.fit(module, datamodule=data, ckpt_path=saved)
    return module


@pytest.mark.parametrize("has_data", [False, True])
def test_a_step_is_an_update_and_an_epoch_a_round_and_episodes_carry_on(has_data):
    module = fitted(Counting(), PlayData(0, 0) if has_data else None, accumulate_grad_batches=2)
    assert module.seen[::2] == [(r, r, number) for r in range(5) for number in range(3)]
    assert module.global_step == 15
    assert [each["env_steps"] for each in module.history] == [9, 18, 27, 36, 40]
    replay = module.replay
    steps = replay.steps
    times, actions = replay.pictures[:, 0].flatten(), replay.actions[steps]
    assert replay.rounds[steps].bincount().tolist() == [9, 9, 9, 9, 4]
    assert times[steps + 1].equal(times[steps] + 1)
    assert replay.rewards[steps].tolist() == [each / 3 for each in actions.tolist()]
    is_last = times[steps] == 6
    assert is_last.sum() == sum(each["episodes"] for each in module.history) > 0
    assert replay.success[steps].equal(is_last)
    assert replay.terminated[steps].equal(is_last & (actions > 0))
    assert replay.truncated[steps].equal(is_last & (actions < 2))


@pytest.mark.parametrize("step", [4, 6])
@pytest.mark.filterwarnings("ignore:.*(resuming from a checkpoint|created with|dirpath)")
def test_it_resumes_exactly_from_within_a_round_or_from_its_end(tmp_path, step):
    saving = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
    whole = fitted(Counting(), callbacks=[saving])
    resumed = fitted(Counting(), saved=tmp_path / f"step={step}.ckpt")
    assert resumed.seen == whole.seen[step:]
    torch.testing.assert_close(resumed.replay, whole.replay, equal_nan=True)


def test_other_data_is_refused():
    with pytest.raises(TypeError, match="pass PlayData"):
        fitted(Counting(), RolloutData())
