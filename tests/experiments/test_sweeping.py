import csv
import json
from pathlib import Path

import pytest
from PIL import Image

from wayfox.conf.sweep_file import load_sweep
from wayfox.experiments.cli import sweep_command
from wayfox.experiments.sweeps.summary import write_summary


def rows():
    return list(csv.DictReader(Path("runs/mine/summary.csv").read_text().splitlines()))


def test_shards_skipping_failures_and_leftovers(tiny, refusal, capsys):
    Path("mine.yaml").write_text(
        "series:\n  broken: {network.target: 'absent:Net'}\n  good: {seed: [0, 1]}\n"
    )
    sweep = ["sweep=mine.yaml", *tiny]
    assert sweep_command([*sweep, "shard=1/2"]) == 1
    assert "failed: broken-seed0" in capsys.readouterr().err
    assert "absent" in Path("runs/mine/broken-seed0.error.txt").read_text()
    assert [row["finished"] for row in rows()] == ["False", "False", "True"]
    assert "| good | 1 of 2 |" in Path("runs/mine/summary.md").read_text(encoding="utf-8")

    finished = Path("runs/mine/good-seed1/results.json")
    written = finished.stat().st_mtime_ns
    Path("runs/mine/good-seed0").mkdir()
    Path("runs/mine/good-seed0/config.yaml").write_text("seed: 77")
    assert sweep_command(sweep) == 1
    assert finished.stat().st_mtime_ns == written
    assert Path("runs/mine/good-seed0.unfinished-1/config.yaml").read_text().endswith("77")
    assert [row["finished"] for row in rows()] == ["False", "True", "True"]
    assert float(rows()[2]["test_crash"]) == json.loads(finished.read_text())["test"]["crash"]

    finished.unlink()
    assert sweep_command(sweep) == 1
    assert "unfinished; resuming it" in capsys.readouterr().out
    assert finished.exists()

    assert "another nap.margin" in refusal(sweep_command, *sweep, "nap.margin=0")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("sweep=fewshot", "the nearest is 'few_shot'"),
        ("trainer.max_step=1", "the nearest is 'trainer.max_steps'"),
        ("trainer.devices=2", "use shard=i/n"),
    ],
)
def test_bad_input_is_refused_before_any_cell(refusal, argument, message):
    assert message in refusal(sweep_command, "sweep=few_shot", "trainer.accelerator=cpu", argument)


def test_an_rl_sweep_reports_its_training(tiny):
    Path("mine.yaml").write_text("grid: {experiment: ppo, seed: [0, 1]}")
    assert sweep_command(["sweep=mine.yaml", *tiny, "env.render=false"]) == 0
    assert "| never, never |" in Path("runs/mine/summary.md").read_text(encoding="utf-8")
    assert [row["env_steps"] for row in rows()] == ["640", "640"]


@pytest.mark.parametrize("levels", ["3", "[3, 10]"])
def test_the_summary_has_each_seed_the_mean_and_the_spread_and_text_stays_text(levels):
    grid = f"x: data.levels\ngrid: {{data.levels: {levels}, seed: [0, 1, 2]}}\n"
    Path("mine.yaml").write_text(grid + r"series: {'=1|<b>$\no$': {}, plain_name: {}}")
    sweep = load_sweep(["sweep=mine.yaml"])
    sweep.out.mkdir(parents=True)
    shares = [
        {"success": 0.1 * cell.config.seed + 0.5, "crash": 0, "timeout": 0, "optimal": 0.25}
        for cell in sweep.cells
    ]
    table = write_summary(sweep, [{"test": each, "train": each, "seconds": 1} for each in shares])
    assert r"| =1\|\<b\>\$\\no\$ | 3 | 3 | 60.0 ± 10.0 | 50.0, 60.0, 70.0 | 25.0 ± 0.0 |" in table
    assert "| plain_name |" in table
    first = rows()[0]
    assert (first["series"][:3], first["folder"][0]) == ("'=1", "'")
    assert (first["test_success_mean"], first["test_success_std"]) == ("0.6", "0.1")
    assert Image.open("runs/mine/summary.png").format == "PNG"
