"""No setting is dropped or misread with no word, and no secret is stored."""

import sys
from pathlib import Path

import pytest
import torch
from pytorch_lightning import Callback

from wayfox.conf import ConfigError, load_config
from wayfox.conf.storing import to_yaml
from wayfox.conf.sweep_file import load_sweep
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import train_command

OWN_CODE = """
import torch
from pytorch_lightning.loggers import CSVLogger

class Net(torch.nn.Conv2d):
    def __init__(self, horizon, bias=True, mode="on"):
        super().__init__(6, horizon, 8, 8, bias=bias)
        self.mode = mode

class Service(CSVLogger):
    def __init__(self, api_key=None, url=""):
        super().__init__("service")
        assert api_key in ("hunter2", None)
"""
CALLBACKS = "pytorch_lightning.callbacks"


@pytest.fixture
def own_code(monkeypatch):
    Path("mine.py").write_text(OWN_CODE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def short(tiny):
    return [*tiny, "env.render=false", "network.target=conv", "nap.horizon=4"]


@pytest.mark.usefixtures("own_code")
def test_no_is_false_where_the_parameter_is_a_boolean(short):
    Path("mine.yaml").write_text("network: {kwargs: {bias: no, mode: off}}")
    folder = train(load_config([*short, "config=mine.yaml", "network.target=mine:Net"])).folder
    network = load_policy(folder, trust_code=True).module.network
    assert (network.bias, network.mode) == (None, "off")


@pytest.mark.usefixtures("own_code")
def test_no_secret_is_stored(short):
    logger = "logger={target: 'mine:Service', kwargs: {api_key: hunter2, url: 'db://me:hunter2@x'}}"
    with pytest.warns(UserWarning, match="logger.kwargs.api_key.*WANDB_API_KEY"):
        folder = train(load_config([*short, logger])).folder
    assert not [
        f for f in Path().rglob("*.*") if f.name != "mine.py" and b"hunter2" in f.read_bytes()
    ]
    assert "db://x" in (folder / "config.yaml").read_text()
    again = [f"resume={folder}", "trust_code=true", "trainer.max_steps=6"]
    assert train_command([*again, "logger.kwargs.api_key=hunter2"]) == 0
    kept = "network.kwargs={num_tokens: 3, pool_token: cls, key: k, secret: false}"
    assert "num_tokens: 3\n    pool_token: cls\n    key: k\n    secret: false" in to_yaml(
        load_config([kept])
    )


def test_keys_with_no_effect_are_named():
    keys = ["data.levels=2", "data.val_levels=1", "data.test_levels=1", "trainer.max_steps=1"]
    keys += [
        "ppo.envs=2",
        "env.no_reward=-1",
        "nap.lam=2",
        "nap.loss.kwargs.lam=1",
        "env.render=no",
    ]
    with pytest.warns(
        UserWarning, match="no effect on this run: env.no_reward, ppo.envs, nap.lam$"
    ):
        train(load_config(keys))


@pytest.mark.filterwarnings("error:.*no effect")
def test_a_margin_that_nobody_set_is_not_said_to_have_no_effect(tiny):
    keys = [each for each in tiny if not each.startswith(("ppo.", "rnet."))]
    assert train(load_config([*keys, "method=baseline"])).results["test"]["levels"] == 7


def test_yamls_merge_key():
    Path("mine.yaml").write_text(
        "series:\n  a: &a {nap.lam: 2, seed: 1}\n"
        "  b: {<<: [*a, {seed: 5, env.width: 4}], nap.lam: 3}"
    )
    config = load_sweep(["sweep=mine.yaml"]).cells[1].config
    assert (config.nap.lam, config.seed, config.env.width) == (3, 1, 4)


@pytest.mark.parametrize(
    ("series", "override"),
    [
        ("{a: {nap.lam: 1}, b: {nap.lam: 2}}", "nap.lam=1"),
        ("{a: {}, b: {nap: {lam: 2}}}", "nap.lam=3"),
        ("{a: {experiment: nap}, b: {experiment: baseline}}", "experiment=nap"),
    ],
)
def test_an_override_cannot_make_two_series_the_same(series, override):
    Path("mine.yaml").write_text(f"series: {series}")
    with pytest.raises(ConfigError, match=f"{override.partition('=')[0]} tells the sweep's cells"):
        load_sweep(["sweep=mine.yaml", override])


def test_an_override_that_replaces_a_files_value_says_so():
    with pytest.warns(UserWarning, match="replaces trainer.max_steps"):
        load_sweep(["sweep=ablation", "trainer.max_steps=3"])


def test_lightnings_callbacks_work_and_an_early_stop_is_final(short):
    Path("mine.yaml").write_text(
        f"""callbacks:
        - target: {CALLBACKS}:LearningRateMonitor
        - target: {CALLBACKS}:ModelCheckpoint
          kwargs: {{save_last: yes, every_n_train_steps: 2}}
        - target: {CALLBACKS}:EarlyStopping
          kwargs: {{monitor: val/success, patience: 2, min_delta: 9}}"""
    )
    keys = [*short, "config=mine.yaml", "trainer.val_check_interval=2", "trainer.max_steps=50"]
    assert train_command([*keys, "out=run"]) == 0
    assert "lr-AdamW" in Path("run/metrics.csv").read_text()
    assert sorted(path.name for path in Path("run/checkpoints").iterdir()) == [
        "best.ckpt",
        "last.ckpt",
    ]
    assert Path("run/more-checkpoints/last.ckpt").exists()
    assert train_command(["resume=run"]) == 0
    assert torch.load("run/checkpoints/last.ckpt", weights_only=True)["global_step"] == 6
    assert not list(Path("run").glob("results-at-*"))


class Counting(Callback):
    steps = 0

    def on_train_batch_end(self, *_):
        self.steps += 1

    def state_dict(self):
        return {"steps": self.steps}

    def load_state_dict(self, state):
        self.steps = state["steps"]


def test_a_users_callback_keeps_its_state_and_needs_trust(short, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "counting", sys.modules[__name__])
    assert train_command([*short, "callbacks=[{target: 'counting:Counting'}]", "out=run"]) == 0
    assert "trust_code=true" in refusal(train_command, "resume=run", "trainer.max_steps=7")
    assert train_command(["resume=run", "trainer.max_steps=7", "trust_code=true"]) == 0
    assert torch.load("run/checkpoints/last.ckpt")["callbacks"]["Counting"] == {"steps": 7}


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("callbacks=[EarlyStopping]", "callbacks[0] must be {target: module:Name}"),
        ("callbacks=EarlyStopping", "callbacks must be a list"),
        ("callbacks=[{target: 'builtins:dict'}]", "must give a Callback"),
        (
            f"callbacks=[{{target: '{CALLBACKS}:EarlyStopping', kwargs: {{monitor: val/sucess}}}}]",
            "the nearest is 'val/success'",
        ),
        ("env.success=won", "env.success must be terminated or truncated"),
        ("init=~nobody-here/run", "is not a valid path"),
    ],
)
def test_a_bad_new_key_is_refused(short, refusal, argument, message):
    assert message in refusal(train_command, *short, argument)
