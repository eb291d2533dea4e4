import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from wayfox.envs import JewelHunt, Level, LevelError, expert_path
from wayfox.envs.expert import MOVES
from wayfox.envs.jewel_hunt import drawing
from wayfox.envs.jewel_hunt.drawing import draw
from wayfox.envs.jewel_hunt.level import blocked_cells


def is_blocked(level, cell, step):
    """The manual's rule, one box at a time."""
    tops = [(box, (box.top + box.speed * step) % level.height) for box in level.boxes]
    return any(
        box.column == cell[1] and top < row + 1 and row < top + box.size
        for box, top in tops
        for row in (cell[0], cell[0] + level.height)
    )


STAY, UP, DOWN, LEFT, RIGHT = range(5)


def started(level):
    game = JewelHunt(level["height"], level["width"])
    observation, info = game.reset(options={"level": level})
    return game, observation, info


@pytest.mark.filterwarnings("error")
def test_passes_gymnasiums_checker():
    check_env(gym.make("wayfox/JewelHunt-v0", height=7, width=4).unwrapped)


def test_runs_in_a_vector_environment():
    games = gym.make_vec("wayfox/JewelHunt-v0", 3, vectorization_mode="sync")
    games.reset(seed=0)
    for _ in range(12):
        observation, *_ = games.step(np.full(3, RIGHT))
    assert observation["frames"].shape == (3, 6, 40, 80)


def test_the_expert_wins_each_reference_level_in_its_fewest_steps(reference_levels):
    for level in reference_levels:
        path = expert_path(Level.from_dict(level))
        assert len(path) - 1 == level["shortest"]
        game, *_ = started(level)
        ends = [game.step(MOVES.index(tuple(move)))[1:4] for move in np.diff(path, axis=0)]
        assert ends == [(0, False, False)] * (len(ends) - 1) + [(1, True, False)]


def test_the_game_allows_no_quicker_win_than_the_reference(reference_levels):
    for fields in reference_levels:
        level, steps = Level.from_dict(fields), 0
        grid = {(r, c) for r in range(level.height) for c in range(level.width)}
        reached = {level.start}
        while level.goal not in reached:
            steps += 1
            near = {(r + dr, c + dc) for r, c in reached for dr, dc in MOVES} & grid
            reached = {cell for cell in near if not is_blocked(level, cell, steps)}
        assert steps == fields["shortest"]


def test_the_expert_keeps_nearest_the_jewel_among_shortest_paths():
    level = Level(2, 3, (0, 0), (1, 2), ())
    assert expert_path(level).tolist() == [[0, 0], [0, 1], [0, 2], [1, 2]]


def test_the_games_expert_wins_from_where_the_fox_is_now(reference_levels):
    for level in reference_levels[::10]:
        game, *_ = started(level)
        whole = game.expert_path()
        assert len(whole) - 1 == level["shortest"]
        for left in range(len(whole), 1, -1):
            path = game.expert_path()
            assert len(path) == left
            reward = game.step(MOVES.index(tuple(path[1] - path[0])))[1]
        assert reward == 1


def test_each_split_draws_its_own_levels_from_one_seed():
    def drawn(split):
        return [str(JewelHunt().reset(seed=n, options={"split": split})[1]) for n in range(5)]

    assert drawn("val") == drawn("val")
    assert len({*drawn("train"), *drawn("val"), *drawn("test")}) == 15
    with pytest.raises(ValueError, match="split must be one of train, val, test"):
        drawn("valid")


def test_a_box_blocks_what_it_overlaps_and_wraps(level):
    rows = [np.flatnonzero(step[:, 1]).tolist() for step in blocked_cells(Level.from_dict(level))]
    assert rows[:7] == [[0], [0, 1], [1], [1, 2], [2], [0, 2], [0]]


@pytest.mark.parametrize("size", [0.25, 0.75, 1.5, 3])
def test_both_forms_of_the_blocking_rule_agree(level, size):
    level["boxes"] = [{"column": 1, "top": 2.75, "size": size, "speed": min(size - 0.25, 1.25)}]
    level = Level.from_dict(level)
    for (step, row, column), blocked in np.ndenumerate(blocked_cells(level)):
        assert is_blocked(level, (row, column), step) == blocked


def test_crash_win_and_timeout(level):
    game, *_ = started(level)
    assert game.step(RIGHT)[1:4] == (0, True, False)
    with pytest.raises(gym.error.ResetNeeded):
        game.step(STAY)

    game, *_ = started(level)
    assert [game.step(a)[1:4] for a in (STAY, RIGHT, RIGHT)][-1] == (1, True, False)

    game, *_ = started(level)
    assert [game.step(STAY)[3] for _ in range(12)] == [False] * 11 + [True]


def test_a_win_on_the_last_step_is_not_truncated(level):
    game, *_ = started(level | {"boxes": []})
    assert [game.step(a)[1:4] for a in [STAY] * 10 + [RIGHT] * 2][-1] == (1, True, False)


@pytest.mark.parametrize("action", [UP, LEFT])
def test_a_move_off_the_grid_stays(level, action):
    game, *_ = started(level)
    assert game.step(action)[0]["position"].tolist() == [0, 0]


def test_frames_show_the_boxes_one_step_apart_from_the_start(level):
    game, first, info = started(level)
    assert info["level"] == level
    grass = np.array(drawing.GRASS)[:, None]
    previous, current = (
        np.flatnonzero((picture[:, :, 12] != grass).any(0)).tolist()
        for picture in (first["frames"][:3], first["frames"][3:])
    )
    assert previous == [0, 1, 2, 3, 20, 21, 22, 23]
    assert current == list(range(8))
    np.testing.assert_array_equal(game.step(DOWN)[0]["frames"][:3], first["frames"][3:])


def test_render_is_the_same_scene_larger(level):
    game = JewelHunt(3, 3, render_mode="rgb_array")
    game.reset(options={"level": level})
    shrunk = game.render().reshape(24, 6, 24, 6, 3).mean(axis=(1, 3))
    assert np.abs(shrunk - draw(Level.from_dict(level), (0, 0), 0)).mean() < 3


def test_refuses_misuse(level):
    with pytest.raises(LevelError, match="width must be a whole number from 2 to 64, got 65"):
        JewelHunt(5, 65)
    with pytest.raises(LevelError, match="the level is 3x3, but this environment is 5x10"):
        JewelHunt().reset(options={"level": level})
    for action in (-1, 5, 1.5):
        with pytest.raises(ValueError, match="from 0 to 4"):
            started(level)[0].step(action)
