"""Runs that are given only an id: what they find, their verdict, and their video."""

import json
from pathlib import Path

import av
import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from benchmarks.play_limits import Yard
from wayfox.conf import load_config, load_evaluation_config
from wayfox.datamodules import write_episode
from wayfox.envs.episode import Episode
from wayfox.experiments import evaluate, load_policy, train
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.experiments.controls import assessment
from wayfox.experiments.recipes.playing import NapPlay
from wayfox.experiments.runs.results import summary, verdict
from wayfox.experiments.tasks import evaluation_config

UNTRAINED = ["experiment=nap_play", "trainer.accelerator=cpu", "play.steps=0", "play.random=true"]
UNTRAINED += ["data.val_levels=1", "data.test_levels=3", "env.render=false"]
YARD = "env.id=benchmarks.play_limits:Yard-v0"


class NeedsTiles(NapPlay):
    needs = ("play", "tiles")


class Framed(Yard):
    """Its observation is a number. It renders cells of 4x3 pixels, within a margin."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode=None, is_still=False):
        super().__init__(side=5, pits=2)
        self.render_mode, self.is_still = render_mode, is_still
        self.observation_space = gym.spaces.Discrete(1)

    def _observe(self):
        return 0

    def render(self):
        board = (self._planes[..., :3] * np.uint8(200)).repeat(4, axis=0).repeat(3, axis=1)
        return np.pad(board * (not self.is_still), ((6, 1), (2, 5), (0, 0)), constant_values=90)


gym.register("Framed-v0", Framed)
FRAMED = [*UNTRAINED, "env.id=Framed-v0", "play.random=false", "play.rounds=1", "play.effort=0.1"]
FRAMED += ["network.kwargs.hidden=8", "network.kwargs.horizon=2", "play.steps=400", "out=run"]


@pytest.fixture(scope="module")
def lava(tmp_path_factory):
    game = ["env.id=MiniGrid-LavaGapS5-v0", "env.kwargs.max_steps=12"]
    return train(load_config([*UNTRAINED, *game, f"out={tmp_path_factory.mktemp('lava')}"]))


def actions_in(folder):
    lines = Path(folder, "episodes.jsonl").read_text().splitlines()
    return [json.loads(line)["actions"] for line in lines]


def test_a_run_stores_prints_and_draws_what_it_found(lava):
    stored = load_config([f"resume={lava.folder}"])
    assert (stored.data.grid, stored.data.crop) == ([5, 5], [0, 0, 40, 40])
    assert (stored.env.repeat, stored.env.pixels) == (1, True)
    assert "data.grid=[5,5] data.crop=[0,0,40,40] env.repeat=1" in summary(lava)
    assert Image.open(lava.folder / "grid.png").size == (640, 640)


@pytest.mark.filterwarnings("ignore:No reward")
def test_recordings_a_resumed_run_and_the_loaded_policy_all_crop_the_whole_picture():
    env = Framed()
    env.reset(seed=0)
    write_episode("played/a.npz", [env.render()] * 2, actions=[2])
    assert train(load_config([*FRAMED, "data.path=played"])).results["board"]["crop"] == [
        6,
        2,
        20,
        15,
    ]
    train(load_config(["resume=run", "play.steps=500"]))
    policy = load_policy("run")
    for number, actions in enumerate(actions_in("run")):
        env.reset(seed=10**9 + number)
        policy.reset()
        for action in actions:
            assert policy(env.render()) == action
            env.step(action)
    with pytest.raises(ValueError, match=r"pass env\.render"):
        policy(0)


def test_a_run_that_finds_no_agent_names_the_cause_and_the_picture(capsys):
    assert train_command([*FRAMED, "env.kwargs.is_still=true", "play.effort=0.01"]) == 1
    message = capsys.readouterr().err
    assert "a game of another kind" in message
    assert "grid.png shows the grid" in message
    assert Path("run/grid.png").is_file()


def test_a_policy_that_is_no_better_than_random_play_is_told_so_first(lava):
    assert lava.results["controls"]["random"]["levels"] == 3
    assert summary(lava).startswith("Random play does as well as the policy.")
    report = (lava.folder / "report.html").read_text()
    assert report.index("Random play does as well") < report.index("<h1")
    assert "experiment=rules fits better" in report


@pytest.mark.parametrize(("error", "is_better"), [(0.2, True), (0.3, False)])
def test_a_lead_over_random_play_must_be_beyond_chance(error, is_better):
    test, random = ({"levels": 9, "success": 0.5, "reward": each} for each in (1.5, 1.0))
    (said,) = verdict({"test": test, "controls": {"random": random}, "reward_error": error})
    assert said.startswith("The policy's mean return is 1.5" if is_better else "Random play does")


@pytest.mark.parametrize(
    ("endings", "advice"),
    [
        ({"success": 1, "timeout": 6, "crash": 3}, ["60% late", "30% lost"]),
        ({"success": 19, "timeout": 1}, []),
        ({"ended": 4}, ["100% lost"]),
        ({"scored": 4}, []),
    ],
)
def test_the_advice_follows_from_how_the_episodes_failed(endings, advice):
    episodes = [
        Episode((), rewards=np.array([name in ("success", "scored")], float), outcome=outcome)
        for name, count in endings.items()
        for outcome in ["timeout" if name == "scored" else name] * count
    ]
    found = assessment(episodes, 0.0, "late", "lost")["advice"]
    assert [f"{each.split()[0]} {each.split()[-1]}" for each in found] == advice


def test_an_evaluation_finds_the_larger_board_and_writes_whole_episodes(lava):
    game = ["env.id=MiniGrid-LavaGapS7-v0", "env.kwargs.max_steps=9", "trainer.accelerator=cpu"]
    done = evaluate(load_evaluation_config([f"run={lava.folder}", *game, "video=new/lava.mp4"]))
    assert done.results["board"]["grid"] == [7, 7]
    assert "random" in done.results["controls"]
    with av.open("new/lava.mp4") as video:
        assert len(list(video.decode())) == sum(len(each) + 1 for each in actions_in(done.folder))


def test_any_method_that_plays_has_a_video_which_replaces_no_file(run, refusal):
    given = [f"run={run}", "data.test_levels=2", "trainer.accelerator=cpu"]
    assert evaluate_command([*given, "video=hunt.gif", "out=seen"]) == 0
    assert Image.open("hunt.gif").n_frames == sum(len(each) + 1 for each in actions_in("seen"))
    assert "exists already" in refusal(evaluate_command, *given, "video=hunt.gif")
    assert "must end in .gif" in refusal(evaluate_command, *given, "video=hunt.txt")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([YARD, "env.kwargs.rule=camera"], "its camera moves"),
        (["env.id=wayfox/Meadow-v0", f"method={__name__}:NeedsTiles"], "experiment=nap_play"),
    ],
)
def test_a_game_that_is_refused_is_still_drawn(capsys, keys, message):
    assert train_command([*UNTRAINED, *keys, "out=run"]) == 2
    assert message in capsys.readouterr().err
    assert [each.name for each in Path("run").glob("[!.]*")] == ["grid.png"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([YARD, "data.crop=[1,1,7,3]"], "no part of its 7x7 pictures"),
        ([YARD, "data.crop=[1,1]"], "[top,left,height,width]"),
        (["env.id=CartPole-v1", "env.pixels=false"], "is no picture"),
    ],
)
def test_keys_that_do_not_fit_the_game_are_refused(refusal, keys, message):
    assert message in refusal(train_command, *UNTRAINED, *keys)


def test_an_evaluation_keeps_the_limits_of_the_search_that_it_is_not_given():
    given, run = load_evaluation_config(["rules.depth=1"]), load_config(["rules.budget=7"])
    assert vars(evaluation_config(given, run).rules) == {"budget": 7, "depth": 1}
