import base64
import io
import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from wayfox.envs.episode import Episode, Start
from wayfox.experiments.cli import evaluate_command
from wayfox.experiments.reports.episodes import worst_first


@pytest.fixture
def one_episode_is_animated():
    """Here all are."""


def test_it_is_one_offline_file_that_animates_whole_episodes(run):
    page = (run / "report.html").read_text(encoding="utf-8")
    episodes = [json.loads(line) for line in (run / "episodes.jsonl").read_text().splitlines()]
    assert {link[:11] for link in re.findall(r'(?:src|href)="(.*?)"', page)} == {"data:image/"}
    shown = re.findall(r'(?s)Level (\d+):.*?image/gif;base64,(.*?)"', page)
    assert len(shown) >= 4
    for number, gif in shown:
        animation = Image.open(io.BytesIO(base64.b64decode(gif)))
        assert animation.n_frames == len(episodes[int(number) - 1]["actions"]) + 1


def test_failures_come_first_and_then_slow_wins():
    start = Start(0, expert=Episode(actions=[0] * 5))
    best, slow, crash, timeout = (
        Episode(actions=[0] * steps, outcome=end, start=start)
        for steps, end in ((5, "success"), (20, "success"), (1, "crash"), (20, "timeout"))
    )
    episodes = [best, slow, best, crash, best, best, best, timeout]
    assert worst_first(dict(enumerate(episodes))) == [3, 7, 1, 0, 2, 4]
    assert worst_first(dict(enumerate([crash] * 7 + [best]))) == [0, 1, 2, 3, 4, 7]


def test_users_text_stays_text(run):
    name = "<img src=x onerror=alert(1)>"
    shutil.copytree(run / "checkpoints", Path(name, "checkpoints"))
    assert evaluate_command([f"run={name}", "out=out"]) == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert name not in page
    assert "&lt;img src=x onerror=alert(1)&gt;" in page
