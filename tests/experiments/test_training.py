import csv
import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from wayfox.conf import ConfigError, load_config
from wayfox.conf.loading import PRESETS
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import train_command
from wayfox.experiments.runs import folder as run_folder
from wayfox.files import replacing
from wayfox.lightning_modules.method import Method

OWN_CODE = """
import torch
from wayfox.solvers import hamming_loss

calls = []

class Net(torch.nn.Conv2d):
    def __init__(self, horizon, stride=8):
        super().__init__(6, horizon, 8, stride)

def loss(*arguments, note, **keywords):
    calls.append((note, keywords["margin"], torch.is_grad_enabled()))
    return hamming_loss(*arguments, **keywords)
"""


def checkpoint(run, which="last"):
    return torch.load(Path(run, f"checkpoints/{which}.ckpt"), weights_only=True)


def same_weights(one, other):
    one, other = checkpoint(one)["state_dict"], checkpoint(other)["state_dict"]
    return all(torch.equal(one[name], other[name]) for name in one)


@pytest.fixture
def own_code(monkeypatch):
    Path("mine.py").write_text(OWN_CODE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


def test_the_run_folder(run):
    results = json.loads((run / "results.json").read_text())
    episodes = [json.loads(line) for line in (run / "episodes.jsonl").read_text().splitlines()]
    assert [results[split]["levels"] for split in ("train", "val", "test")] == [8, 4, 7]
    for outcome in ("success", "crash", "timeout"):
        assert results["test"][outcome] == [each["outcome"] for each in episodes].count(outcome) / 7
    assert results["versions"]["torch"] in torch.__version__
    assert results["step"] == checkpoint(run, "best")["global_step"]
    assert checkpoint(run)["wayfox"]["format"] == 1


def test_logs_hold_each_step_and_one_test(run):
    rows = list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))
    assert [row["step"] for row in rows if row["train/loss"]] == list("01234")
    assert [row["step"] for row in rows if row["val/success"]] == ["2", "4"]
    assert sum(bool(row["test/success"]) for row in rows) == 1
    assert 0 < float(rows[0]["train/nonzero_gradient"]) <= 1
    events = EventAccumulator(str(run)).Reload()
    assert set(events.Tags()["scalars"]) == set(rows[0]) - {"step"}


def test_one_seed_gives_the_same_weights(run):
    repeat = f"config={run / 'config.yaml'}"
    assert same_weights(run, train(load_config([repeat])).folder)
    assert same_weights(run, train(load_config([repeat, "data.workers=1"])).folder)
    assert not same_weights(run, train(load_config([repeat, "seed=1"])).folder)


@pytest.mark.parametrize("preset", ["nap", "baseline", "rnet", "sprl"])
@pytest.mark.parametrize("accelerator", ["cpu", "cuda"])
def test_each_preset_trains_and_says_how_it_did(tiny, root, capsys, preset, accelerator):
    if accelerator == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    assert train_command([*tiny, f"experiment={preset}", f"trainer.accelerator={accelerator}"]) == 0
    (folder,) = Path("runs").iterdir()
    test = json.loads((folder / "results.json").read_text())["test"]
    output = capsys.readouterr()
    assert ["test", "7", f"{test.get('success', test.get('accuracy')):.1%}"] in [
        line.split()[:3] for line in output.out.splitlines()
    ]
    assert "could not be drawn" not in (folder / "report.html").read_text(encoding="utf-8")
    manual = (root / "docs/runs.md").read_text(encoding="utf-8")
    logged = (folder / "metrics.csv").read_text().splitlines()[0].split(",")
    assert [name for name in logged if f"{name.rpartition('/')[2]}`" not in manual] == []
    assert str(folder) in output.out
    assert "5/5" in output.err


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        (["trainer.precision=bf16-mixed", "trainer.gradient_clip_val=1"], 5),
        (["experiment=sprl", "trainer.precision=bf16-mixed", "env.id=wayfox/JewelHunt-v0"], 5),
        (
            [
                "experiment=sprl",
                "env.id=MiniGrid-Empty-5x5-v0",
                "ppo.asynchronous=true",
                "env.render=false",
            ],
            5,
        ),
        (["trainer.accumulate_grad_batches=2", "trainer.num_sanity_val_steps=1"], 5),
        (["trainer.limit_val_batches=0", "nap.loss.target=fenchel_young"], 5),
        (["trainer.max_steps=-1", "trainer.max_epochs=3", "data.batch_size=500"], 3),
    ],
)
def test_trainer_keys_reach_lightning(tiny, arguments, steps):
    assert checkpoint(train(load_config([*tiny, *arguments])).folder)["global_step"] == steps


def test_best_follows_validation_and_last_follows_training(tiny, monkeypatch):
    scores, original = iter([0.2, 0.9, 0.5, 0.4, 0.1]), Method.on_validation_epoch_end

    def scripted(self):
        original(self)
        if self.trainer.validating:
            self.results["val"]["success"] = next(scores)

    monkeypatch.setattr(Method, "on_validation_epoch_end", scripted)
    finished = train(load_config([*tiny, "trainer.val_check_interval=1"]))
    assert (finished.results["step"], finished.results["val"]["success"]) == (2, 0.9)
    assert checkpoint(finished.folder)["global_step"] == 5


@pytest.mark.usefixtures("own_code")
def test_a_users_own_network_loss_and_logger(tiny):
    arguments = [
        "network.target=mine:Net",
        "nap.loss={target: 'mine:loss', kwargs: {note: hi}}",
        "logger={target: 'pytorch_lightning.loggers:CSVLogger', kwargs: {save_dir: elsewhere}}",
    ]
    folder = train(load_config([*tiny, *arguments])).folder
    assert sys.modules["mine"].calls.count(("hi", 0.2, True)) == 1 + 5  # One is the rehearsal.
    assert "val/success" in next(Path("elsewhere").rglob("metrics.csv")).read_text()

    del sys.modules["mine"]
    with pytest.raises(ConfigError, match="trust_code"):
        load_policy(folder)
    assert "mine" not in sys.modules
    assert type(load_policy(folder, trust_code=True).module.network).__name__ == "Net"


@pytest.mark.usefixtures("own_code")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sead=1", "the nearest is 'seed'"),
        ("trainer.max_step=1", "the nearest is 'trainer.max_steps'"),
        ("trainer.max_steps=many", "trainer.max_steps must be int, got 'many'"),
        ("trainer.max_steps=0", "trainer.max_steps must be at least 1"),
        ("trainer.max_steps=-1", "trainer.max_steps must be at least 1"),
        ("trainer.log_every_n_steps=0", "trainer.log_every_n_steps must be at least 1"),
        ("trainer.precision=7", "trainer.precision must be"),
        ("trainer.accelerator=abacus", "trainer.accelerator=abacus"),
        ("trainer.val_check_interval=0.5", "trainer.val_check_interval=0.5"),
        ("trainer.check_val_every_n_epoch=2", "must be a share of an epoch"),
        ("trainer.logger=false", "use logger.target"),
        ("trainer.strategy=ddp_spawn", "use trainer.strategy=ddp"),
        ("network.target=forecast", "goes with experiment=nap_forecast"),
        ("network.target=resnet", "the nearest is 'resnet18'"),
        ("network.target=absent:Net", "network.target: cannot import 'absent:Net'"),
        ("network.kwargs.hiden=3", "the nearest is 'network.kwargs.hidden'"),
        ("network.kwargs.hidden=0", "hidden and contrast must be positive"),
        ("network.kwargs.hidden=1.5", "network.kwargs.hidden must be int"),
        ("network.target=mine:Net network.kwargs.stride=4", "must return [B, T, H, W] costs"),
        ("nap.loss.target=fenchel_young nap.loss.kwargs.draws=0", "nap.loss: failed"),
        ("logger.target=builtins:dict", "must give a Logger"),
        ("env.width=2", "env.width=2: a 5x2 grid has at most 25"),
        ("method=sac", "unknown method 'sac'"),
        ("env.id=CartPole-v1", "the observation must be a dict of frames"),
        ("experiment=rnet rnet.k=30", "rnet.k=30: no episode is long enough"),
        ("experiment=ppo env.id=Absent-v0", "env.id=Absent-v0: cannot make it"),
        ("experiment=ppo env.kwargs.size=8", "size must be odd"),
        ("experiment=ppo ppo.minibatches=100", "ppo.minibatches must leave"),
        ("experiment=ppo trainer.gradient_clip_val=1", "use ppo.max_grad_norm"),
        ("experiment=sprl rnet.k=1", "rnet.k must be at least 2"),
        ("experiment=sprl sprl.exact=true env.id=CartPole-v1", "has a distance method"),
        ("out=mine.py/run", "mine.py is a file"),
    ],
)
def test_bad_input_is_refused_before_any_work(tiny, refusal, arguments, message):
    assert message in refusal(train_command, *tiny, "data.levels=30", *arguments.split())


def test_a_run_is_never_overwritten(run, refusal):
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    assert "already holds a run" in refusal(train_command, f"out={run}")
    with pytest.raises(ConfigError, match="already holds a run"), run_folder.claim(str(run), "nap"):
        pass
    assert {path: path.read_bytes() for path in run.rglob("*") if path.is_file()} == before


def test_runs_started_together_get_folders_of_their_own():
    with ExitStack() as held:
        folders = {held.enter_context(run_folder.claim(None, "nap")) for _ in range(5)}
        assert len(folders) == 5
        with pytest.raises(ConfigError, match="still going"):
            held.enter_context(run_folder.claim(str(folders.pop()), "nap"))


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    def fill_the_disk():
        with replacing(tmp_path / "last.ckpt") as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    (tmp_path / "last.ckpt").write_bytes(b"whole")
    with pytest.raises(OSError, match="No space"):
        fill_the_disk()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"]


def test_help_lists_presets_and_keys(capsys):
    assert train_command(["--help"]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in (*PRESETS, "data.levels=1000", "trainer.max_steps="))
