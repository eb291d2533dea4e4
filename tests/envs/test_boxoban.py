import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from wayfox.envs import LevelError

LEVELS = "; 0\n#######\n#@$.. #\n#  $  #\n#######\n\n; 1\n#####\n#+$ #\n#####\n"
UP, DOWN, LEFT, RIGHT = range(4)


def made(tmp_path, text, encoding="utf-8"):
    (tmp_path / "levels.txt").write_bytes(text.encode(encoding))
    return gym.make("wayfox/Boxoban-v0", levels=tmp_path / "levels.txt").unwrapped


def test_it_keeps_gymnasiums_contract():
    check_env(gym.make("wayfox/Boxoban-v0").unwrapped, skip_render_check=True)


def test_the_rewards_are_those_of_the_papers(tmp_path):
    game = made(tmp_path, LEVELS)
    game.reset(seed=0)
    rewards = [game.step(each)[1] for each in (UP, RIGHT, RIGHT, RIGHT, RIGHT)]
    assert rewards == pytest.approx([-0.1, 0.9, -0.1, -1.1, -0.1])
    assert (game.player, game.boxes) == ((1, 4), {(1, 5), (2, 3)})
    game = made(tmp_path, "#####\n#@$.#\n#####")
    game.reset()
    assert game.step(RIGHT)[1:] == (pytest.approx(10.9), True, False, {"is_success": True})
    game.reset()
    assert [game.step(LEFT)[3] for _ in range(120)] == [False] * 119 + [True]


def test_two_boxes_are_too_heavy(tmp_path):
    game = made(tmp_path, "#@$$..#")
    game.reset()
    game.step(RIGHT)
    assert game.player == (0, 1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LEVELS.replace("\n", "\r\n"),
        LEVELS.replace("\n", "  \n"),
        LEVELS.replace("; 0", "Title: level #1").replace("\n\n; 1", "\nLevel 2"),
        LEVELS.replace("  $  ", "--$__"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, text):
    assert made(tmp_path, text).levels == made(tmp_path, LEVELS).levels


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("; nothing\n", "utf-8", "holds no level"),
        (LEVELS, "utf-16", "not UTF-8"),
        (LEVELS.replace("  $  ", "\t$  "), "utf-8", r"line 4: '\\t' is not one of"),
        (LEVELS.replace("+", "."), "utf-8", "line 8: .* 0 players, 1 boxes and 1 targets"),
        (LEVELS.replace("..", ". "), "utf-8", "line 2: .* 2 boxes and 1 targets"),
        ("#@$." + "#" * 61, "utf-8", "at most 64"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, encoding, cause):
    with pytest.raises(LevelError, match=cause):
        made(tmp_path, text, encoding)
