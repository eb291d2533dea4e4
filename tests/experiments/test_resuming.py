import csv
import errno
import fcntl
import json
import multiprocessing
import os
import resource
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from wayfox.conf import Problem, load_config
from wayfox.experiments import train
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.experiments.fitting import saving
from wayfox.experiments.fitting.saving import Saving
from wayfox.experiments.runs import checkpoints
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.metrics_log import read_rows


class Killed(BaseException):
    """Stands for SIGKILL: nothing of ours catches it."""


def last(run):
    return torch.load(Path(run, "checkpoints/last.ckpt"), weights_only=True)


def rows(run):
    found = csv.DictReader(Path(run, "metrics.csv").read_text().splitlines())
    return [{n: text for n, text in row.items() if text and n != "epoch"} for row in found]


def assert_same_run(one, other):
    torch.testing.assert_close(last(one)["state_dict"], last(other)["state_dict"], atol=0, rtol=0)
    assert rows(one) == rows(other)
    first, second = (json.loads(Path(run, "results.json").read_text()) for run in (one, other))
    assert first | {"seconds": 0} == second | {"seconds": 0}


@pytest.fixture
def after_step(monkeypatch):
    """Call something once, when the given step has been taken."""

    def arrange(step, action):
        original, pending = Saving.on_train_batch_end, [action]

        def hook(self, trainer, *arguments):
            original(self, trainer, *arguments)
            if trainer.global_step == step and pending:
                pending.pop()()

        monkeypatch.setattr(Saving, "on_train_batch_end", hook)

    return arrange


@pytest.fixture
def copy(run):
    return shutil.copytree(run, "copy")


@pytest.mark.parametrize(
    ("arguments", "step", "number"),
    [
        ("data.batch_size=20", 3, signal.SIGINT),
        ("data.batch_size=20 data.workers=1", 4, signal.SIGTERM),
        ("nap.loss.target=fenchel_young trainer.accumulate_grad_batches=2", 2, signal.SIGTERM),
        ("experiment=nap_resnet18 trainer.max_steps=-1 trainer.max_epochs=1", 2, signal.SIGTERM),
        ("experiment=rnet", 2, signal.SIGINT),
    ],
)
def test_a_signalled_run_saves_and_resumes_to_the_unbroken_result(
    tiny, after_step, capsys, arguments, step, number
):
    keys = [*tiny, "data.test_levels=2", *arguments.split()]
    assert train_command([*keys, "out=whole"]) == 0
    after_step(step, lambda: signal.raise_signal(number))
    assert train_command([*keys, "out=my run"]) == 128 + number
    assert "'resume=my run'" in capsys.readouterr().err
    assert last("my run")["global_step"] == step
    assert train_command(["resume=my run"]) == 0
    assert_same_run("whole", "my run")


@pytest.mark.parametrize("writes", [1, 3, 5, 6, 8, 12])
def test_a_kill_during_any_save_loses_and_doubles_nothing(tiny, run, monkeypatch, writes):
    original, count = os.fsync, iter(range(100))

    def die(descriptor):
        if next(count) == writes:
            raise Killed
        original(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", die)
        with pytest.raises(Killed):
            train(load_config([*tiny, "out=run"]))
    assert train_command(["resume=run"]) == 0
    assert_same_run(run, "run")
    steps = [each.step for each in EventAccumulator("run").Reload().Scalars("train/loss")]
    assert steps == list(range(5))


def test_a_real_sigkill_frees_the_folder_and_a_live_run_does_not(tiny, refusal):
    keys = [*tiny, "trainer.max_steps=40", "trainer.val_check_interval=10"]
    process = multiprocessing.get_context("fork").Process(
        target=train_command, args=[[*keys, "out=run"]]
    )
    process.start()
    try:
        while not Path("run/checkpoints/best.ckpt").exists():
            assert process.is_alive()
            time.sleep(0.005)
        os.kill(process.pid, signal.SIGSTOP)
        assert "still going" in refusal(train_command, "resume=run")
    finally:
        process.kill()
        process.join()
    assert train_command(["resume=run"]) == train_command([*keys, "out=whole"]) == 0
    assert_same_run("whole", "run")


def test_it_saves_by_the_clock_too(tiny, after_step, monkeypatch):
    monkeypatch.setattr(saving, "SAVE_SECONDS", 0.0)
    seen = []
    after_step(3, lambda: seen.append(last("run")["global_step"]))
    train(load_config([*tiny, "trainer.val_check_interval=100", "out=run"]))
    assert seen == [2]


def test_an_extended_run_holds_the_final_rate_and_its_config_repeats_it(copy):
    before = Path(copy, "results.json").read_text()
    assert train_command([f"resume={copy}"]) == 0
    assert Path(copy, "results.json").read_text() == before

    assert train_command([f"resume={copy}", "trainer.max_steps=8"]) == 0
    assert [row["step"] for row in rows(copy) if "train/loss" in row] == list("01234567")
    assert sum("test/success" in row for row in rows(copy)) == 1
    assert last(copy)["optimizer_states"][0]["param_groups"][0]["lr"] == pytest.approx(0.05 / 1000)
    assert Path(copy, "results-at-step-5.json").read_text() == before
    repeated = train(load_config([f"config={copy}/config.yaml"])).folder
    torch.testing.assert_close(
        last(copy)["state_dict"], last(repeated)["state_dict"], atol=0, rtol=0
    )


def test_an_rl_run_keeps_its_networks_optimisers_lam_and_step_count(tiny, after_step):
    keys = ["experiment=sprl", *tiny, "ppo.rollout=110", "env.render=false"]
    keys += ["sprl.lam=0.04", "sprl.budget=1"]
    keys += ["sprl.lam=0.02"]
    after_step(3, lambda: signal.raise_signal(signal.SIGTERM))
    assert train_command([*keys, "out=run"]) == 143
    before = last("run")
    assert train_command(["resume=run"]) == 0
    after, logged = last("run"), [row for row in rows("run") if "env_steps" in row]
    assert [int(row["env_steps"]) for row in logged] == [220 * i for i in range(1, 6)]
    assert float(logged[3]["train/lam"]) == before["rl"]["lam"] < 0.02
    assert (before["rl"]["rnet"]["rounds"], after["rl"]["rnet"]["rounds"]) == (3, 5)
    for optimizer in (lambda c: c["optimizer_states"][0], lambda c: c["rl"]["rnet"]["optimizer"]):
        assert 3 * optimizer(after)["state"][0]["step"] == 5 * optimizer(before)["state"][0]["step"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("resume=absent", "not a run: no such folder"),
        ("resume=.", "it has no config.yaml"),
        ("network.kwargs.hidden=4", "another network shape"),
        ("seed=1", "seed differs"),
        ("trainer.max_steps=2", "must be at least 5"),
        ("out=elsewhere", "resumes in its own folder"),
        ("logger.target=mine:Logger", "trust_code=true"),
    ],
)
def test_a_bad_resume_is_refused(copy, refusal, arguments, message):
    assert message in refusal(train_command, f"resume={copy}", arguments)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: {"weights": 1}, "not a Wayfox checkpoint"),
        (lambda saved: saved | {"wayfox": {"format": 2}}, "format 2 is newer"),
        (lambda saved: saved | {"state_dict": {}}, "another network shape"),
        (None, "cut off"),
    ],
)
def test_a_bad_last_checkpoint_is_refused_and_kept(copy, refusal, change, message):
    path = Path(copy, "checkpoints/last.ckpt")
    torch.save(change(last(copy)), path) if change else path.write_bytes(path.read_bytes()[:999])
    content = path.read_bytes()
    assert message in refusal(train_command, f"resume={copy}", "trainer.max_steps=9")
    assert path.read_bytes() == content


def test_a_read_only_folder_is_refused(copy, refusal, monkeypatch):
    monkeypatch.setattr(run_folder.os, "access", lambda *_: False)  # chmod does not bind root.
    assert "read-only" in refusal(train_command, f"resume={copy}")
    assert "read-only" in refusal(train_command, "out=new")


def test_a_full_disk_stops_the_run_and_it_resumes_once_there_is_room(tiny, run, after_step, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    after_step(4, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1])))
    try:
        status = train_command([*tiny, "out=run", "trainer.enable_progress_bar=false"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert ".ckpt: File too large" in capsys.readouterr().err
    assert last("run")["global_step"] == 3
    assert train_command(["resume=run"]) == 0
    assert_same_run(run, "run")


@pytest.mark.parametrize("preset", ["nap", "rnet", "ppo"])
def test_nan_stops_the_run_and_is_never_saved(tiny, monkeypatch, capsys, preset):
    original = Saving.on_train_batch_start

    def poison(self, trainer, module, *arguments):
        original(self, trainer, module, *arguments)
        if trainer.global_step == 4:
            next(module.parameters()).data.fill_(torch.nan)

    monkeypatch.setattr(Saving, "on_train_batch_start", poison)
    assert train_command([f"experiment={preset}", *tiny, "out=run"]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert "diverged at step 4" in message
    assert "NaN" in message
    assert all(weight.isfinite().all() for weight in last("run")["state_dict"].values())


def test_a_checkpoint_gives_back_the_problem_that_it_was_saved_with(run, root):
    saved = checkpoints.of_run(run)
    problem = Problem((3, 4), 2, ((0, 1), (1, -1)), (24, 32))
    facts = {"val": None, "schedule_steps": 5, "seconds": 1.0}
    checkpoints.stamp(saved.content, replace(saved.config, problem=problem), **facts)
    torch.save(saved.content, "saved.ckpt")
    assert checkpoints.read(Path("saved.ckpt")).config.problem == problem
    assert checkpoints.of_run(root / "tests/data/format-1/nap").config.problem is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step;train/loss\n0;1,5\n", "no column named step"),
        ('step,train/loss\n0,"1,234"\n', "'1,234'"),
        ("step,train/loss\n0,1,5\n", "too many cells"),
    ],
)
def test_a_log_that_is_not_plain_csv_is_refused_and_kept(copy, refusal, text, cause):
    log = Path(copy, "metrics.csv")
    log.write_text(text)
    message = refusal(train_command, f"resume={copy}", "trainer.max_steps=6")
    assert "metrics.csv: cannot be read" in message
    assert cause in message
    assert log.read_text() == text


def test_a_log_with_a_byte_order_mark_is_read_and_a_bad_one_does_not_stop_evaluation(run, copy):
    log = Path(copy, "metrics.csv")
    log.write_text(log.read_text(), "utf-8-sig", newline="\r\n")
    assert read_rows(Path(copy)) == read_rows(run) != []
    log.write_text("step;train/loss\n")
    assert evaluate_command([f"run={copy}", "out=again"]) == 0
    assert "cannot be read" in Path("again/report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore:.*flock")
def test_without_flock_the_message_says_how_to_take_over_a_killed_run(copy, refusal, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    lock = Path(copy, ".lock")
    lock.write_text("12345\nanother-node\n")
    assert f"delete {lock} and try again" in refusal(train_command, f"resume={copy}")
    lock.unlink()
    assert train_command([f"resume={copy}", "trainer.max_steps=6"]) == 0


def averaging(name="EMAWeightAveraging", **kwargs):
    return "callbacks=" + json.dumps(
        [{"target": f"pytorch_lightning.callbacks:{name}", "kwargs": kwargs}]
    )


def test_a_finished_run_with_averaged_weights_extends_to_the_unbroken_result(tiny):
    keys = [*tiny, averaging(decay=0.5), "optimizer.schedule_steps=6", "data.test_levels=1"]
    assert train_command([*keys, "trainer.max_steps=6", "out=whole"]) == 0
    assert train_command([*keys, "trainer.max_steps=3", "out=run"]) == 0
    assert train_command(["resume=run", "trainer.max_steps=6", "trust_code=true"]) == 0
    for part in ("state_dict", "current_model_state"):
        torch.testing.assert_close(last("run")[part], last("whole")[part], atol=0, rtol=0)


def test_until_an_average_begins_the_trained_weights_are_validated_and_saved(tiny, run):
    assert train_command([*tiny, averaging(update_starting_at_step=100), "out=run"]) == 0
    assert_same_run(run, "run")


def test_an_average_that_could_not_reach_the_best_checkpoint_is_refused(tiny, refusal):
    swa = averaging("StochasticWeightAveraging", swa_lrs=0.01)
    assert "callbacks:WeightAveraging" in refusal(train_command, *tiny, swa)


def test_a_run_that_stops_before_its_model_is_of_use_has_no_results_and_resumes(tiny, capsys):
    keys = ["experiment=nap_forecast", *tiny, "data.val_levels=1", "data.test_levels=1"]
    assert train_command([*keys, "trainer.max_time={seconds: 0}", "out=run"]) == 1
    assert "resume=run" in capsys.readouterr().err
    assert not Path("run/results.json").exists()
    assert train_command(["resume=run", "trainer.max_time=null"]) == 0
    assert json.loads(Path("run/results.json").read_text())["val"]["stage"] == 2
