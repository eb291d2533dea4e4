import json
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from wayfox.conf import ConfigError, load_config
from wayfox.conf.sweep_file import load_sweep
from wayfox.datamodules import write_episode
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.experiments.fitting.saving import Saving
from wayfox.experiments.reports.forecast import advice
from wayfox.lightning_modules.forecast.error import ForecastError
from wayfox.networks import Forecast

pytestmark = pytest.mark.filterwarnings("ignore:The forecast is no better")

SMALL = [
    *("env.id=wayfox/Bounce-v0", "env.kwargs.height=4", "env.kwargs.width=4", "env.render=false"),
    *("data.levels=4", "data.val_levels=2", "data.test_levels=2", "network.kwargs.hidden=8"),
    *("experiment=nap_forecast", "nap.horizon=4", "forecast.share=0.5", "trainer.max_steps=6"),
    *("trainer.val_check_interval=3", "trainer.log_every_n_steps=1", "trainer.accelerator=cpu"),
]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(load_config([*SMALL, f"out={tmp_path_factory.mktemp('forecast')}"])).folder


def weights(run):
    return torch.load(Path(run, "checkpoints/last.ckpt"))["state_dict"]


def results(run):
    return json.loads(Path(run, "results.json").read_text())


@pytest.mark.parametrize("step", [2, 4])
def test_it_resumes_exactly_in_either_stage(unbroken, monkeypatch, step):
    original = Saving.on_train_batch_end

    def stop(self, trainer, *arguments):
        original(self, trainer, *arguments)
        if trainer.global_step == step:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Saving, "on_train_batch_end", stop)
    assert train_command([*SMALL, "out=run"]) == 143
    assert train_command(["resume=run"]) == 0
    torch.testing.assert_close(weights("run"), weights(unbroken), atol=0, rtol=0)
    assert results("run") | {"seconds": 0} == results(unbroken) | {"seconds": 0}
    assert results("run")["val"]["stage"] == 2


@pytest.mark.parametrize("keep", [True, False])
def test_init_takes_the_forecast_and_the_costs_if_asked(unbroken, keep):
    frozen = ["forecast.share=0", "forecast.price_lr=0", "trainer.max_steps=1", "seed=1"]
    keys = [*SMALL, *frozen, f"init={unbroken}", f"forecast.keep_prices={keep}", "nap.horizon=6"]
    new, old = weights(train(load_config(keys)).folder), weights(unbroken)
    assert new["model.gain"] == old.pop("model.gain")
    assert [new[name].equal(old[name]) for name in old] == [keep or "caster" in n for n in old]


def test_a_forecast_that_learned_nothing_says_so_everywhere(unbroken, capsys):
    keys = [f"run={unbroken}", "env.kwargs.width=6", "trainer.accelerator=cpu", "out=wider"]
    with pytest.warns(UserWarning, match="no better than an episode's average picture"):
        assert evaluate_command(keys) == 0
    assert "no better than an episode's average picture" in capsys.readouterr().out
    assert "no better than an episode&#39;s average" in Path("wider/report.html").read_text()
    assert len(results("wider")["forecast"]["nothing_moves"]) > 0


def test_it_is_the_default_for_a_folder_with_many_channels_and_footage(tiny):
    rng, cells = np.random.default_rng(0), [[0, 0], [1, 1], [1, 2]]
    for number in range(3):
        write_episode(f"demos/{number}.npz", rng.random((3, 2, 3, 32)) < 0.1, cells)
    write_episode("footage/a.npz", rng.random((4, 2, 3, 32)) < 0.1)
    keys = ["data.path=demos", "data.grid=[2,3]", "data.cell_pixels=1", "data.footage=footage"]
    run = train(load_config([*keys, *(key for key in tiny if key.startswith("trainer."))]))
    assert {"first_move", "forecast_error"} <= set(run.results["test"])
    assert "data:image/gif" in (run.folder / "report.html").read_text()

    policy, picture = load_policy(run.folder), rng.random((2, 3, 32)) < 0.1
    assert isinstance(policy.module.network, Forecast)
    plan = policy.plan(picture, picture, [0, 0], [1, 2])
    assert len(plan.forecast) == len(plan.cells) == 12


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("nap.horizon=null", "no time to forecast"),
        ("network.target=conv", "makes no forecast"),
        ("network.kwargs.reach=0", "reach must be from 1 to 8"),
        ("forecast.share=2", "forecast.share must be a number from 0 to 1"),
    ],
)
def test_keys_that_do_not_fit_are_refused(refusal, wrong, message):
    assert message in refusal(train_command, *SMALL, wrong)


def test_a_sweeps_cell_can_start_from_its_twin_in_another_series():
    sweep = load_sweep(["sweep=forecast", "out=table"])
    cells = {(cell.series, cell.x, cell.config.seed): cell for cell in sweep.cells}
    control, twin = (cells[name, "wayfox/Reef-v0", 2] for name in ("greedy step", "nap_forecast"))
    assert control.config.init == str(Path("table", twin.name).absolute())
    Path("mine.yaml").write_text("series: {a: {init: b}, b: {}}")
    with pytest.raises(ConfigError, match="no earlier cell"):
        load_sweep(["sweep=mine.yaml"])


def test_the_advice_follows_the_cause():
    good = ForecastError(*np.array([[100], [0.05], [1], [1], [20], [0]]))
    poor = replace(good, forecast=np.array([0.4]), missed=np.array([5]))
    assert "More footage would help" in advice(poor, good, {"success": 0.6})
    assert "More demonstrations would help" in advice(good, good, {"success": 0.6})
    assert "Train for longer" in advice(poor, poor, {"first_move": 0.6})
    assert "Neither" in advice(good, good, {"success": 1})
