"""`examples/own_method.py` adds a method with no edit to Wayfox."""

import ast
import csv
import json
from pathlib import Path

from wayfox.envs import JewelHunt
from wayfox.experiments import load_policy
from wayfox.experiments.cli import evaluate_command, sweep_command, train_command

METHOD = "method=examples.own_method:WindowCloning"


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def test_it_trains_resumes_evaluates_and_gets_a_report(tiny, refusal):
    assert train_command([*tiny, METHOD, "method_kwargs.radius=2", "out=run"]) == 0
    report = Path("run/report.html").read_text(encoding="utf-8")
    assert "the cells within 2 of the agent" in report
    assert "image/gif" in report

    for command, key in ((train_command, "resume=run"), (evaluate_command, "run=run")):
        assert "trust_code=true" in refusal(command, key)
    assert train_command(["resume=run", "trust_code=true", "trainer.max_steps=7"]) == 0
    assert Path("run/results-at-step-5.json").exists()
    assert evaluate_command(["run=run", "trust_code=true", "out=again"]) == 0
    assert results("again")["test"] == results("run")["test"]
    assert load_policy("run", trust_code=True)(JewelHunt(5, 5).reset(seed=0)[0]) in range(5)
    wrong = refusal(train_command, *tiny, METHOD, "method_kwargs.radios=2")
    assert "the nearest is 'method_kwargs.radius'" in wrong


def test_it_sweeps(tiny):
    Path("mine.yaml").write_text("x: method_kwargs.radius\ngrid: {method_kwargs.radius: [0, 1]}")
    assert sweep_command(["sweep=mine.yaml", METHOD, *tiny, "env.render=false"]) == 0
    rows = list(csv.DictReader(Path("runs/mine/summary.csv").read_text().splitlines()))
    assert [(row["x"], row["finished"]) for row in rows] == [("0", "True"), ("1", "True")]


def test_no_file_outside_the_recipes_asks_which_method_is_running(root):
    def asks(node):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        is_named = any(isinstance(s, ast.Attribute) and s.attr == "method" for s in sides)
        return is_named and ":" not in [getattr(side, "value", None) for side in sides]

    files = [file for file in root.glob("experiments/**/*.py") if file.parent.name != "recipes"]
    assert asks(ast.parse("config.method == 'nap'").body[0].value)
    assert [f.name for f in files if any(map(asks, ast.walk(ast.parse(f.read_bytes()))))] == []
