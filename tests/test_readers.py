"""Whatever the bytes, each reader gives a result or one of our own errors."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wayfox.conf import Config, ConfigError, load_config
from wayfox.conf.merging import keys_of
from wayfox.conf.storing import to_yaml
from wayfox.conf.sweep_file import load_sweep
from wayfox.datamodules import DemonstrationError
from wayfox.datamodules.episode_files import read_episode
from wayfox.datamodules.episodes import EpisodeFormat
from wayfox.envs import LevelError, read_levels
from wayfox.experiments.runs.metrics_log import read_rows

pytestmark = pytest.mark.filterwarnings("ignore")

KEYS = list(keys_of(Config))
NAMES = st.sampled_from([*KEYS, "trainer.x", "trainer.x.y", "trainer.x[0]", "env.kwargs.", "<<"])
WORDS = ["${x}", "${", "???", "\\${x}", "1e999", "nan", "٣", "9" * 5000, "", "~", "a\0b", "~x/y"]
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 70),
    st.floats(),
    st.sampled_from(WORDS),
    st.text("a:."),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["target", "kwargs", "a", "", "a.b", "0"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)
LEVEL = {"height": 3, "width": 3, "start": [0, 0], "goal": [0, 2]}
BOX = {"column": 1, "top": 0, "size": 1, "speed": 0.5}


def damaged(content):
    """`content` with up to three stretches replaced."""
    pieces = st.binary(max_size=3) | st.sampled_from([bytes([c]) for c in b"-9([{}]),:*&!'\"\n"])
    edits = st.tuples(st.integers(0, len(content)), st.integers(0, 3), pieces)

    def apply(chosen):
        result = content
        for place, length, piece in chosen:
            result = result[:place] + piece + result[place + length :]
        return result

    return st.lists(edits, max_size=3).map(apply)


def as_json(values):
    return values.map(lambda value: json.dumps(value).encode())


def npy(values):
    np.save(content := io.BytesIO(), values)
    return content.getvalue()


def npz(frames, cells, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, member in (("frames.npy", frames), ("cells.npy", cells)):
            archive.writestr(zipfile.ZipInfo(name), member, compression)
    return content.getvalue()


FRAMES, CELLS = npy(np.ones((2, 2, 2, 3), np.uint8)), npy(np.int8([[0, 0], [0, 1]]))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("readers") / "metrics.csv"


@settings(max_examples=400)
@given(
    st.builds(npz, damaged(FRAMES), st.just(CELLS))
    | st.builds(npz, st.just(FRAMES), damaged(CELLS))
    | damaged(npz(FRAMES, CELLS))
)
def test_episode_files(file, content):
    file.write_bytes(content)
    with suppress(DemonstrationError):
        shown = read_episode(file, EpisodeFormat((2, 2), 1, 4))
        assert all(shown.frames(step).shape[1:] == (2, 2) for step in range(shown.steps + 1))


@settings(max_examples=200)
@given(
    damaged(json.dumps({**LEVEL, "boxes": [BOX]}).encode())
    | as_json(
        st.builds(lambda n, v: {**LEVEL, "boxes": [], n: v}, st.sampled_from([*LEVEL]), VALUES)
    )
    | as_json(
        st.builds(lambda n, v: {**LEVEL, "boxes": [BOX | {n: v}]}, st.sampled_from([*BOX]), VALUES)
    )
)
def test_levels_files(file, content):
    file.write_bytes(content)
    with suppress(LevelError):
        assert all(each.path[-1].tolist() == list(each.level.goal) for each in read_levels(file))


@settings(max_examples=300)
@given(
    damaged(b"seed: 1\nenv: &a {width: 4}\nlogger: {kwargs: {<<: *a, b: [1, x]}}\ninit: r\n")
    | as_json(st.dictionaries(NAMES, VALUES, max_size=2))
)
def test_config_files(file, content):
    file.write_bytes(content)
    try:
        config = load_config([f"config={file}"])
    except ConfigError:
        return
    file.write_text(stored := to_yaml(config), encoding="utf-8")
    assert to_yaml(load_config([f"config={file}"])) == stored


@settings(max_examples=200)
@given(
    damaged(b"x: nap.lam\ngrid: {nap.lam: [1, 2]}\nseries: {a: {seed: 1}, b: [{seed: 2}]}\n")
    | as_json(
        st.dictionaries(
            st.sampled_from(["x", "grid", "series"]),
            VALUES | st.dictionaries(NAMES, VALUES, max_size=2),
        )
    )
)
def test_sweep_files(file, content):
    file.write_bytes(content)
    with suppress(ConfigError):
        cells = load_sweep([f"sweep={file}"]).cells
        assert len({cell.name for cell in cells}) == len(cells) > 0


@given(damaged(b"step,train/loss,val/success\n0,1.5,\n1,,0.25\n"))
def test_metrics_logs(file, content):
    file.write_bytes(content)
    with suppress(ConfigError):
        assert all("step" in row for row in read_rows(file.parent))
