"""A run remembers which episodes it had, and `init` starts from its weights."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from wayfox.conf import load_config
from wayfox.datamodules import DemonstrationData, export_demonstrations, write_episode
from wayfox.envs import generate_splits, write_levels
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import evaluate_command, train_command

KEYS = [
    *(
        "experiment=nap",
        "data.path=demos",
        "data.grid=[2,3]",
        "data.cell_pixels=1",
        "nap.horizon=3",
    ),
    *("trainer.max_steps=2", "trainer.accelerator=cpu", "network.kwargs.hidden=4"),
]
STORED = Path(__file__).parents[1] / "data/splits-1"


def write(folder, numbers, channels=3, dtype=np.uint8, **steps):
    for number in numbers:
        frames = np.random.default_rng(number).integers(2, size=(3, 2, 3, channels)).astype(dtype)
        write_episode(f"{folder}/{number}.npz", frames, [[0, 0], [0, 1], [number % 2, 1]], **steps)


def read(folder, name="results.json"):
    return json.loads(Path(folder, name).read_text())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    write(folder / "demos", range(20))
    return train(load_config([*KEYS, f"data.path={folder}/demos", f"out={folder}/run"])).folder


@pytest.fixture
def own(trained):
    """A copy of the run as `run`, which now has its data in `demos`."""
    shutil.copytree(trained.parent, ".", dirs_exist_ok=True)
    assert train_command(["resume=run", "data.path=demos", "trainer.max_steps=3"]) == 0


@pytest.mark.usefixtures("own")
def test_evaluation_takes_the_runs_own_test_episodes_whatever_was_added(refusal):
    record = read("run", "splits.json")
    assert [len(record[split]) for split in ("train", "val", "test")] == [16, 2, 2]
    write("demos", range(20, 60))
    assert evaluate_command(["run=run", "out=again"]) == 0
    assert read("again")["test"] == read("run")["test"]

    shutil.copytree("demos", "moved")
    with pytest.warns(UserWarning, match="18 episodes are left out"):
        assert evaluate_command(["run=run", "data.path=moved", "out=more"]) == 0
    assert read("more")["test"]["levels"] == 42
    Path("demos", name := next(iter(record["test"]))).unlink()
    assert f"{name}: this test episode" in refusal(evaluate_command, "run=run")


@pytest.mark.usefixtures("own")
def test_resuming_refuses_changed_data_and_accepts_renamed_files(refusal):
    def message(*keys):
        found = refusal(train_command, "resume=run", *keys)
        assert "init=run" in found
        return found

    write("other", range(100, 120))
    assert "100.npz is new or different" in message("data.path=other", "trainer.max_steps=4")
    assert "100.npz is new or different" in message("data.path=other")
    write("demos", [20])
    assert "20.npz is new" in message("trainer.max_steps=4")
    Path("demos/20.npz").unlink()
    Path("demos/3.npz").rename("renamed.npz")
    assert "3.npz is missing" in message("trainer.max_steps=4")
    Path("renamed.npz").rename("demos/renamed.npz")
    before = read("run", "splits.json")
    assert train_command(["resume=run", "trainer.max_steps=4"]) == 0
    assert read("run", "splits.json") == before


@pytest.mark.usefixtures("own")
def test_a_run_with_no_record_gets_the_split_that_it_had():
    record = read("run", "splits.json")
    Path("run/splits.json").unlink()
    write("demos/monday", range(20, 60))  # The first release did not look there.
    assert evaluate_command(["run=run", "out=again"]) == 0
    assert read("again")["test"] == read("run")["test"]
    assert train_command(["resume=run", "trainer.max_steps=4"]) == 0
    assert read("run", "splits.json") == record


def test_a_stored_record_of_format_1_still_matches_its_episodes():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    assert train_command(["resume=run", "data.path=demos", "trainer.max_steps=3"]) == 0
    assert read("run", "splits.json") == read(STORED / "run", "splits.json")


def test_init_takes_the_weights_and_keeps_what_they_saw_out_of_the_test(trained):
    shutil.copytree(trained.parent / "demos", "demos/monday")
    write("demos", range(20, 50))
    with pytest.warns(UserWarning, match="join the training set"):
        new = train(load_config([*KEYS, f"init={trained}", "optimizer.lr=1e-12", "seed=5"])).folder
    torch.testing.assert_close(*(load_policy(run).module.state_dict() for run in (new, trained)))
    seen, record = set(read(trained, "splits.json")["train"].values()), read(new, "splits.json")
    assert not seen & {*record["test"].values(), *record["val"].values()}
    assert sum(len(record[split]) for split in ("train", "val", "test")) == 50
    assert torch.load(new / "checkpoints/last.ckpt", weights_only=True)["global_step"] == 2


def test_init_refuses_weights_that_do_not_fit(trained, refusal):
    keys = [*KEYS, f"data.path={trained.parent}/demos"]
    message = refusal(train_command, *keys, f"init={trained}", "network.kwargs.hidden=5")
    assert re.search(r"network.tiles.weight.*\[4, 6, 1, 1\].*\[5, 6, 1, 1\]", message)
    assert "not a run: no such folder" in refusal(train_command, *keys, "init=absent")


def test_levels_that_a_run_trained_on_are_left_out_by_every_way_in(tiny, refusal):
    small = [*tiny, "env.width=3", "data.levels=100", "trainer.max_steps=1", "env.render=false"]
    assert train_command([*small, "out=run"]) == 0
    splits = generate_splits(5, 3, train=100, val=4, test=7, seed=0)
    trained_on = {each.level for each in splits.train}
    wider = generate_splits(5, 3, train=0, val=0, test=100, seed=0).test
    count = sum(each.level in trained_on for each in wider)
    with pytest.warns(UserWarning, match=f"{count} episodes are left out of the test set"):
        assert train_command([*small, "init=run", "data.test_levels=100", "out=next"]) == 0
    assert read("next")["test"]["levels"] == 100 - count

    mixed = [*splits.train[:3], splits.val[0], *splits.test[:2]]
    write_levels("mixed.jsonl", [each.level for each in mixed])
    export_demonstrations("mixed", replace(splits, train=[], val=[], test=mixed))
    for number, key in enumerate(("levels=mixed.jsonl", "data.path=mixed")):
        with pytest.warns(UserWarning, match="4 episodes are left out"):
            assert evaluate_command(["run=run", key, f"out={number}"]) == 0
        assert read(str(number))["test"]["levels"] == 2
    write_levels("seen.jsonl", [splits.train[0].level])
    with pytest.warns(UserWarning, match="1 episode is left out"):
        assert "on all of the test set" in refusal(evaluate_command, "run=run", "levels=seen.jsonl")


def test_copies_of_training_episodes_are_left_out_and_the_run_still_resumes():
    for split, numbers in {"train": [0, 1, 2], "val": [0, 3], "test": [1, 3, 4]}.items():
        write(f"demos/{split}", numbers)
    with pytest.warns(UserWarning, match="2 episodes are left out of the test set"):
        data = DemonstrationData("demos", (2, 3), cell_pixels=1)
    assert [len(each) for each in data.splits.values()] == [3, 1, 1]
    with pytest.warns(UserWarning, match="1 episode is left out of the val set"):
        assert train_command([*KEYS, "out=run"]) == 0
    assert train_command(["resume=run", "trainer.max_steps=3"]) == 0
    assert [read("run")[split]["levels"] for split in ("val", "test")] == [1, 1]


def test_lost_episodes_are_in_no_split_and_the_run_still_resumes():
    write("demos", range(3), actions=[4, 0], rewards=[0, 1], terminated=True)
    write("demos", range(3, 9), actions=[4, 0], rewards=[0, 0], terminated=True)
    with pytest.warns(UserWarning, match="6 of the 9 episodes were lost"):
        assert train_command([*KEYS, "out=run"]) == 0
    record = read("run", "splits.json")
    names = sorted(name for split in ("train", "val", "test") for name in record[split])
    assert names == ["0.npz", "1.npz", "2.npz"]
    assert train_command(["resume=run", "trainer.max_steps=3"]) == 0
    shutil.copytree("demos", "moved")
    with pytest.warns(UserWarning, match="6 of the 9 episodes were lost"):
        assert evaluate_command(["run=run", "data.path=moved", "out=again"]) == 0
    assert read("again")["test"]["levels"] == 1


def test_a_runs_footage_is_not_scored_as_unseen():
    write("demos", range(5))
    write("more", range(10, 13))
    write("film", [10, 11])
    keys = [*KEYS, "experiment=nap_forecast", "network.kwargs.hidden=8", "data.footage=film"]
    assert train_command([*keys, "out=run"]) == 0
    with pytest.warns(UserWarning, match="2 episodes are left out"):
        assert evaluate_command(["run=run", "data.path=more", "out=again"]) == 0
    assert read("again")["test"]["levels"] == 1


def test_boolean_planes_train_and_a_policy_takes_them(refusal):
    write("demos", range(8), channels=7, dtype=bool)
    assert train_command([*KEYS, "out=run"]) == 0
    seen = {"frames": np.zeros((14, 2, 3), bool), "position": [0, 0], "goal": [0, 2]}
    assert load_policy("run")(seen) in range(5)
    assert "image/gif" in Path("run/report.html").read_text(encoding="utf-8")
    write("colour", range(3))
    wrong = refusal(evaluate_command, "run=run", "data.path=colour")
    assert "0.npz: its pictures have 3 channels, but the run takes 7" in wrong
    assert "learns no forecast" in refusal(train_command, *KEYS, "data.footage=demos")


def test_an_environments_expert_and_the_footage_are_recorded_too(tiny, refusal):
    keys = [*tiny, "experiment=nap_forecast", "env.id=wayfox/Bounce-v0", "env.render=false"]
    keys += ["data.levels=2", "data.val_levels=1", "data.test_levels=1", "trainer.max_steps=2"]
    for number in range(2):
        write_episode(f"film/{number}.npz", np.full((3, 64, 64, 3), number, np.uint8))
    assert train_command([*keys, "data.footage=film", "out=run"]) == 0
    record = read("run", "splits.json")
    assert (len(record["train"]), list(record["footage"])) == (2, ["0.npz", "1.npz"])

    longer = ["resume=run", "trainer.max_steps=3"]
    assert "footage was added or removed" in refusal(train_command, *longer, "data.footage=null")
    Path("film/1.npz").unlink()
    assert "1.npz differs from the run's footage" in refusal(train_command, *longer)
    assert "needs data.grid" in refusal(evaluate_command, "run=run", "data.path=film")
