from dataclasses import FrozenInstanceError, asdict
from functools import reduce

import pytest
import yaml

from wayfox.conf import Config, ConfigError, load_config, schema
from wayfox.conf.loading import PRESETS
from wayfox.conf.merging import keys_of, unknown
from wayfox.conf.storing import BEFORE_THE_KEY, differences, from_plain, to_plain, to_yaml
from wayfox.envs.jewel_hunt import level


@pytest.fixture
def from_file(tmp_path):
    def load(content, *arguments):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config([*arguments, f"config={path}"])

    return load


def test_later_sources_win(from_file):
    text = "experiment: nap_resnet18\nseed: 4\noptimizer: {lr: 0.5}\nnap.margin: 0.3\n"
    config = from_file(text, "seed=0")
    assert config.env.height == 5  # The schema's.
    assert config.network.target == "resnet18"  # The preset's.
    assert (config.optimizer.lr, config.nap.margin) == (0.5, 0.3)
    assert config.seed == 0


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("out", "007", "007"),
        ("out", "no", "no"),
        ("out", "1e3", "1e3"),
        ("out", "runs/a=b", "runs/a=b"),
        ("out", "null", None),
        ("out", "'null'", "null"),
        ("seed", "010", 10),
        ("data.levels", "100_000", 100_000),
        ("optimizer.lr", "1e-3", 0.001),
        ("optimizer.lr", "1", 1.0),
        ("nap.goal_prior", "no", False),
        ("nap.goal_prior", "False", False),
        ("trainer.gradient_clip_val", "1e-3", 0.001),
        ("trainer.devices", "[0, 1]", [0, 1]),
        ("trainer.max_time", "00:01:30:00", "00:01:30:00"),
        ("trainer.benchmark", "true", True),
        ("trainer.benchmark", "off", False),
        ("trainer.benchmark", '"false"', False),
        ("trainer.max_steps", '"100"', 100),
        ("trainer.val_check_interval", '"0.5"', 0.5),
        ("logger.kwargs.name", "007", "007"),
        ("logger.kwargs.name", "no", "no"),
        ("logger.kwargs.name", "'12'", "12"),
        ("logger.kwargs.name", "${oc.env:HOME}", "${oc.env:HOME}"),
        ("network.kwargs", "{hidden: 8, deep: {x: 1e-2}}", {"hidden": 8, "deep": {"x": 0.01}}),
    ],
)
def test_text_has_its_plain_meaning_typed_or_in_a_file(from_file, key, text, value):
    for config in (load_config([f"{key}={text}"]), from_file(f"{key}: {text}")):
        found = asdict(config)
        for part in key.split("."):
            found = found[part]
        assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("data.levls=3", "unknown key 'data.levls'; the nearest is 'data.levels'"),
        ("experiment=NAP", "the nearest is 'nap'"),
        ("lr=3", "the nearest is 'optimizer.lr'"),
        ("experiment=napp", "unknown experiment 'napp'; the nearest is 'nap'"),
        ("seed", "expected key=value"),
        ("seed=", "seed has no value"),
        ("data.path=", "data.path has no value"),
        ("seed.x=1", "unknown key"),
        ("seed=null", "seed must be a whole number"),
        ("seed=-1", "seed must be a whole number from 0 to"),
        ("seed=[1,2]", "seed must be a whole number"),
        ("seed=${data.levels}", "seed must be"),
        ("data.levels=2.5", "data.levels must be a whole number"),
        ("env.width=65", "env.width must be a whole number from 2 to 64, got '65'"),
        ("nap.horizon=513", "nap.horizon must be a whole number from 2 to 512"),
        ("nap.lam=0", "nap.lam must be a number"),
        ("optimizer.lr=nan", "optimizer.lr must be a number"),
        ("nap.margin=inf", "nap.margin must be a number"),
        ("nap.goal_prior=maybe", "nap.goal_prior must be true or false"),
        ("nap.goal_prior=2", "nap.goal_prior must be true or false"),
        ("env=5", "env is a group of keys"),
        ("trainer=5", "trainer is a group of keys"),
        ("problem=3", "unknown key 'problem'"),
        ("config=missing.yaml", "missing.yaml: No such file"),
    ],
)
def test_a_bad_argument_is_named(argument, message):
    with pytest.raises(ConfigError, match=message):
        load_config([argument])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\n\nenv:\n  widht: 3", "line 4: unknown key 'env.widht'"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("env: {width: 4}\nenv.width: 5", "line 2: env.width is set twice"),
        ("env:\n\twidth: 4", "line 2: not valid YAML"),
        ("env:\n  height: 4\n\twidth: 4", "line 3 has a tab for a space"),
        ("seed:\xa01\nout: a", "line 1 has a no-break space for a space"),
        ("nap:\n  horizon:", "line 2: nap.horizon has no value; give one, or write null"),
        ("env:\n  kwargs:\n    max_steps:", "line 3: env.kwargs.max_steps has no value"),
        ("callbacks: [{target: 'a:B', kwargs: {patience: }}]", "line 1: patience has no value"),
        ("- seed", "line 1: expected `key: value`"),
        ("seed=1", "line 1: expected `key: value`"),
        ("env: &a {env: *a}", "alias"),
        ("seed: 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_line(from_file, content, message):
    with pytest.raises(ConfigError, match=f"mine.yaml.*{message}"):
        from_file(content)


def test_a_mark_crlf_blank_lines_and_empty_headings_are_ordinary(from_file):
    config = from_file("\ufeffseed: 3\r\n\r\nenv:\r\n  width: 7  # wide\r\ntrainer:\r\ncallbacks:")
    assert config == load_config(["seed=3", "env.width=7"])
    assert from_file("") == from_file("# nothing\n") == load_config()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_saved_config_repeats_the_run(from_file, preset):
    awkward = "{a: '1e3', b: 'none', c: 1e-7, d: [é, '7', null], e: '', f: 'x: y', g: {}}"
    arguments = [f"experiment={preset}", f"logger.kwargs={awkward}", "optimizer.lr=1e-5"]
    saved = to_yaml(load_config([*arguments, "out=somewhere"]))
    assert from_file(saved) == load_config(arguments)


@pytest.mark.parametrize("kind", [Config, schema.EvaluationConfig, schema.SweepConfig])
def test_no_key_can_be_written_to(kind):
    for name in keys_of(kind):
        *groups, last = name.split(".")
        with pytest.raises(FrozenInstanceError):
            setattr(reduce(getattr, groups, kind()), last, None)


def test_the_schema_and_the_game_state_one_limit():
    assert schema.MAX_SIDE == level.MAX_SIDE


def test_each_key_is_documented(root):
    manual = "".join(page.read_text(encoding="utf-8") for page in root.glob("docs/*.md"))
    assert [name for name in keys_of(Config) if f"`{name}" not in manual] == []


@pytest.mark.parametrize("typed", ["NUM_HEAD", "num_heads"])
def test_the_nearest_name_may_have_capitals(typed):
    assert unknown("key", typed, ["NUM_HEADS", "num_layers"]).endswith("is 'NUM_HEADS'")


@pytest.mark.parametrize(
    ("keys", "method", "network"),
    [
        ("", "nap_forecast", "forecast"),
        ("nap.horizon=8 seed=3", "nap_forecast", "forecast"),
        ("network.kwargs.hidden=128 network.kwargs.reach=2", "nap_forecast", "forecast"),
        ("nap.loss.target=hamming data.frames=1", "nap_forecast", "forecast"),
        ("method=nap_forecast", "nap_forecast", "forecast"),
        ("network.target=mine:Net", "nap_forecast", "mine:Net"),
        ("experiment=nap", "nap", "conv"),
        ("nap.horizon=null", "nap", "conv"),
        ("method=mine:Recipe", "mine:Recipe", "conv"),
        ("experiment=nap network.target=resnet18", "nap", "resnet18"),
        ("experiment=baseline", "baseline", "resnet18"),
    ],
)
@pytest.mark.parametrize("world", ["data.path=demos", "env.id=wayfox/Traffic-v0"])
def test_a_setting_never_changes_the_method(world, keys, method, network):
    config = load_config([world, "data.grid=[4,4]", *keys.split()])
    assert (config.method, config.network.target) == (method, network)


@pytest.mark.parametrize("preset", ["ppo", "sprl"])
def test_sprl_is_scale_free_unless_lam_is_given(preset):
    keys = [f"experiment={preset}", "method=sprl"]
    assert load_config(keys).sprl == load_config(["experiment=sprl"]).sprl
    assert load_config([*keys, "sprl.bonus=0.5"]).sprl.lam is None
    published = load_config([*keys, "sprl.lam=0.01"]).sprl
    assert (published.lam, published.tolerance) == (0.01, 0)


@pytest.mark.parametrize(
    ("keys", "steps", "interval"),
    [
        ("experiment=baseline data.levels=30", 1399, 467),
        ("experiment=nap_resnet18 data.levels=30", 1865, 311),
        ("experiment=nap_resnet18 data.levels=30 trainer.val_check_interval=50", 1865, 50),
        ("experiment=nap_resnet18 data.levels=30 trainer.max_steps=6000", 6000, 1000),
        ("experiment=nap_resnet18 data.levels=5000", 6000, 1000),
        ("experiment=baseline data.levels=30 env.id=wayfox/Traffic-v0", 4500, 1500),
        ("experiment=nap data.levels=30", 120, 150),
        ("experiment=nap data.levels=30 network.target=conv", 300, 150),
    ],
)
def test_a_resnet_trains_for_fewer_steps_on_fewer_levels_of_jewel_hunt(keys, steps, interval):
    trainer = load_config(keys.split()).trainer
    assert (trainer["max_steps"], trainer["val_check_interval"]) == (steps, interval)


def test_a_stored_config_that_lacks_a_key_keeps_the_old_behaviour(tmp_path, monkeypatch):
    monkeypatch.setitem(BEFORE_THE_KEY, "nap.goal_prior", False)
    monkeypatch.setitem(BEFORE_THE_KEY, "nap.backend", "torch")
    old = to_plain(load_config())
    del old["nap"]["goal_prior"]
    (tmp_path / "config.yaml").write_text(yaml.dump(old))
    filed = [f"config={tmp_path / 'config.yaml'}"]
    assert load_config(filed) == load_config()  # A user's own file takes today's defaults.
    (tmp_path / "checkpoints").mkdir()
    for config in (from_plain(old), load_config([f"resume={tmp_path}"]), load_config(filed)):
        assert differences(config, load_config()) == ["nap.goal_prior"]
