"""The three named loggers with their real packages, offline, and ViZDoom's files."""

import json
import os
import zipfile
from pathlib import Path

import pytest

from wayfox.experiments.cli import sweep_command, train_command

pytestmark = pytest.mark.extras


@pytest.fixture
def two_runs_one_resumed(tiny, monkeypatch):
    """Two cells of a sweep log 5 steps each, and then the first takes 2 more."""
    settings = {"MLFLOW_DISABLE_TELEMETRY": "true", "WANDB_ERROR_REPORTING": "false"}
    settings |= {"HOME": str(Path.cwd()), "COMET_AUTO_LOG_CLOUD_DETAILS": "0"}
    for name, value in (settings | {"COMET_LOG_ENV_DETAILS": "0"}).items():
        monkeypatch.setenv(name, value)

    def run(*keys):
        Path("mine.yaml").write_text("grid: {seed: [0, 1]}")
        assert sweep_command(["sweep=mine.yaml", *tiny, "env.render=false", *keys]) == 0
        assert train_command(["resume=runs/mine/nap-seed0", "trainer.max_steps=7"]) == 0

    return run


def test_mlflow(two_runs_one_resumed):
    from mlflow import MlflowClient

    two_runs_one_resumed("logger.target=mlflow")
    client = MlflowClient("sqlite:///mlflow.db")
    runs = client.search_runs(client.get_experiment_by_name("lightning_logs").experiment_id)
    histories = {
        run.data.params["seed"]: client.get_metric_history(run.info.run_id, "train/loss")
        for run in runs
    }
    assert len(runs) == 2
    assert {seed: sorted(each.step for each in found) for seed, found in histories.items()} == {
        "0": list(range(7)),
        "1": list(range(5)),
    }


def test_wandb(two_runs_one_resumed):
    two_runs_one_resumed("logger.target=wandb", "logger.kwargs.offline=true")
    # The folders' names give the time in whole seconds, and two runs may begin within one.
    files = sorted(Path("wandb").glob("offline-run-*/*.wandb"), key=os.path.getmtime)
    first, second, resumed = (file.name for file in files)
    assert first == resumed != second
    assert all(b"train/loss" in file.read_bytes() for file in files)


@pytest.mark.parametrize("flag", ["offline=true", "online=false"])
def test_comet(two_runs_one_resumed, flag):
    keys = [f"logger.kwargs.{flag}", "logger.kwargs.offline_directory=comet"]
    two_runs_one_resumed("logger.target=comet", *keys)
    steps = {}
    for file in Path("comet").glob("*.zip"):
        with zipfile.ZipFile(file) as archive:
            key = json.loads(archive.read("experiment.json"))["offline_id"]
            lines = archive.read("messages.json").splitlines()
        metrics = (json.loads(line)["payload"].get("metric") or {} for line in lines)
        steps.setdefault(key, []).extend(
            m["step"] for m in metrics if m.get("metricName") == "train/loss"
        )
    assert sorted(map(sorted, steps.values())) == [list(range(5)), list(range(7))]


def test_vizdoom_leaves_nothing_in_the_working_folder():
    keys = ["ppo.envs=2", "ppo.rollout=8", "trainer.max_steps=1", "trainer.limit_val_batches=0"]
    assert train_command(["experiment=sprl_doom", *keys, "data.test_levels=1", "out=run"]) == 0
    assert [path.name for path in Path().iterdir()] == ["run"]
