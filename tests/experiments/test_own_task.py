import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from examples import lava_crossing, mazes
from wayfox.conf import load_config
from wayfox.datamodules import export_demonstrations, write_episode
from wayfox.envs import JewelHunt, generate_splits
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.lightning_modules.imitation.agreement import overlap
from wayfox.networks.policies import first_action
from wayfox.solvers import shortest_path


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def write_walls(folder, count, seed):
    """Grey pictures of 4x6 cells with 5x3 pixels each, and 8-move paths round the dark ones."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        free = rng.random((4, 6)) > 0.3
        free[0, 0] = free[3, 5] = True
        costs = torch.tensor(np.where(free, 1.0, np.inf))[None]
        plan = shortest_path(
            costs, torch.tensor([[0, 0]]), torch.tensor([[3, 5]]), moves=8, strict=False
        )
        if plan.found:
            picture = np.uint8(255 * free).repeat(5, 0).repeat(3, 1)
            write_episode(f"{folder}/{number}.npz", [picture] * plan.cells.shape[1], plan.cells[0])


@pytest.fixture
def walls(tiny):
    write_walls("walls", 40, seed=0)
    return [*tiny, "data.levels=99", "data.path=walls", "data.grid=[4,6]", "out=run"]


@pytest.fixture
def pictures():
    seen, _ = JewelHunt(5, 5).reset(seed=0)
    return *(part.transpose(1, 2, 0) for part in np.split(seen["frames"], 2)), [2, 0], [2, 4]


def test_training_on_the_export_equals_training_on_the_generator(tiny, run):
    export_demonstrations("demos", generate_splits(5, 5, train=8, val=4, test=7, seed=0))
    keys = ["data.path=demos", "data.grid=[5,5]", "env.id=wayfox/JewelHunt-v0"]
    exported = train(load_config([*tiny, *keys, "experiment=nap", "network.target=advection"]))
    ours, theirs = (load_policy(each, checkpoint="last").module for each in (exported.folder, run))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)
    assert {"success", "first_move"} < set(exported.results["test"])
    assert load_config(keys).network.target == "forecast"
    assert load_config([*keys, "experiment=nap"]).network.target == "conv"


def test_it_learns_walls_with_no_time_axis_and_evaluates_a_new_folder(walls, refusal):
    keys = ["nap.horizon=null", "trainer.max_steps=60", "trainer.val_check_interval=60"]
    assert train_command([*walls, *keys, "optimizer.lr=0.02", "network.kwargs.blocks=0"]) == 0
    assert "moves: 8" in Path("run/config.yaml").read_text()
    assert "image/gif" in Path("run/report.html").read_text(encoding="utf-8")
    shutil.rmtree("walls")
    write_walls("new", 20, seed=1)
    assert evaluate_command(["run=run", "data.path=new", "out=again"]) == 0
    assert results("again")["test"]["levels"] == len(list(Path("new").iterdir()))
    assert results("again")["test"]["first_move"] > 0.6
    for file in Path("new").iterdir():
        picture, cells = np.load(file)["frames"][0], np.load(file)["cells"]
        plan = load_policy("run").plan(picture, picture, cells[0], cells[-1])
        assert picture[::5, ::3][*plan.cells.numpy().T].all()
    assert "walls: No such file" in refusal(evaluate_command, "run=run")


@pytest.mark.parametrize("preset", ["nap", "baseline"])
def test_timed_plans_and_the_baseline_take_8_moves(walls, preset):
    assert train_command([*walls, f"experiment={preset}", "env.render=false"]) == 0
    assert ("overlap" in results("run")["test"]) == (preset == "nap")
    assert not Path("run/episodes.jsonl").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.grid=null", "data.path needs data.grid"),
        ("data.grid=[4]", "data.grid must be [rows,columns]"),
        ("data.grid=[4,999]", "each from 1 to 256"),
        ("data.grid=[6,4]", "is off the 6x4 grid"),
        ("data.moves=4", "none of the 4 moves"),
        ("data.moves=5", "data.moves must be 4 or 8"),
        ("data.path=walls/0.npz", "Not a directory"),
        ("experiment=sprl", "data.path is for NAP and the baseline"),
        ("env.id=CartPole-v1", "the observation must be a dict of frames"),
    ],
)
def test_bad_input_is_refused_before_any_work(walls, refusal, arguments, message):
    assert message in refusal(train_command, *walls, arguments)


def test_diagonal_actions_and_overlap_worked_by_hand():
    moves = torch.tensor([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    assert first_action(torch.stack([0 * moves, moves], dim=1)).tolist() == [5, 6, 7, 8]
    expert = torch.tensor([[[0, 0], [0, 1], [0, 2], [0, 2]]])
    late = torch.tensor([[[0, 0], [0, 0], [0, 1], [0, 2]]])
    assert [overlap(late, expert, expert[:, -1], timed).item() for timed in (True, False)] == [0, 1]


def test_a_plan_never_enters_a_blocked_cell(run, pictures):
    policy = load_policy(run)
    free = policy.plan(*pictures)
    assert (free.cells.shape, free.costs.shape) == ((32, 2), (32, 5, 5))
    assert free.cells[0].tolist() == [2, 0]

    wall = np.zeros((5, 5), bool)
    wall[1:, 2] = True
    cells = policy.plan(*pictures, blocked=wall).cells
    assert [0, 2] in cells.tolist()
    assert not wall[*cells.numpy().T].any()
    reserved = np.zeros((32, 5, 5), bool)
    reserved[:9, :, 1] = True
    assert policy.plan(*pictures, blocked=reserved).cells[:9, 1].tolist() == [0] * 9


@pytest.mark.parametrize(
    ("blocked", "message"),
    [
        (np.ones((5, 5), bool), r"leaves no path from \[2, 0\]"),
        (np.zeros((3, 5, 5), bool), r"of shape \[5, 5\] or \[32, 5, 5\]"),
        (np.full((5, 5), 0.5), "must be booleans"),
    ],
)
def test_a_bad_mask_is_refused(run, pictures, blocked, message):
    with pytest.raises(ValueError, match=message):
        load_policy(run).plan(*pictures, blocked=blocked)


def test_a_users_environment_is_played_and_imported_only_on_trust(tiny, refusal):
    lava_crossing.record(Path("lava"), train=3, held_out=1)
    env = "env.id=examples.lava_crossing:LavaCrossing-v0"
    keys = [*tiny, "data.path=lava", "data.grid=[11,11]", "data.test_levels=2", "data.val_levels=1"]
    assert train_command([*keys, env, "env.kwargs.max_steps=12", "out=run"]) == 0
    assert len(Path("run/episodes.jsonl").read_text().splitlines()) == 2
    assert "could not be drawn" not in Path("run/report.html").read_text(encoding="utf-8")
    assert "trust_code=true" in refusal(evaluate_command, "run=run")
    assert evaluate_command(["run=run", "trust_code=true", "out=again"]) == 0
    assert results("again")["test"] == results("run")["test"]


def test_lava_layouts_are_split_and_the_expert_wins_through_the_wrapper():
    env, layouts = lava_crossing.LavaCrossing(), {}
    for split in ("train", "val", "test"):
        for seed in range(8):
            env.reset(seed=seed, options={"split": split})
            assert layouts.setdefault(env.free().tobytes(), split) == split
        assert [env.step(action)[1] > 0 for action in env.expert()[1]][-2:] == [False, True]


def test_the_maze_demonstrations_are_shortest_paths(public_data):
    maps = mazes.read_maps(public_data / "planning-maps/mazes_032_moore_c8.npz", "test")
    for maze in maps[:10]:
        path = maze.path_from(maze.start(np.random.default_rng(0)))
        assert maze.free[*path.T].all()
        assert len(path) - 1 == maze.distance[*path[0]]
