import pytest

from wayfox.conf import load_config
from wayfox.experiments import train
from wayfox.experiments.reports import episodes, plots


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def each_kind_of_curves_is_drawn_once():
    """They are half of a tiny run's time, and runs that log the same metrics draw the same way."""
    drawn, draw = {}, plots.learning_curves

    def once(rows):
        if (names := frozenset(name for row in rows for name in row)) not in drawn:
            drawn[names] = draw(rows)
        return drawn[names]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plots, "learning_curves", once)
        yield


@pytest.fixture(autouse=True)
def one_episode_is_animated(monkeypatch):
    monkeypatch.setattr(episodes, "_SHOWN_EPISODES", 1)


@pytest.fixture(scope="session")
def run(tmp_path_factory, tiny):
    """A finished run, which tests only read."""
    return train(load_config([*tiny, f"out={tmp_path_factory.mktemp('run')}"])).folder


@pytest.fixture
def refusal(capsys, tmp_path):
    """Run a command that must exit 2 with one message and write nothing. Gives the message."""

    def call(command, *arguments):
        before = sorted(tmp_path.rglob("*"))
        capsys.readouterr()
        assert command(arguments) == 2
        assert sorted(tmp_path.rglob("*")) == before
        message = capsys.readouterr().err
        assert message.startswith("error: ")
        assert message.count("\n") == 1
        return message

    return call
