"""Finding a game's board from random steps, and seeing it."""

from dataclasses import asdict
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from minigrid.envs import DoorKeyEnv

from wayfox.conf import Config
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.reports.board import why_no_agent
from wayfox.networks import ActorCritic, Encoder
from wayfox.rollouts.boards.search import board_like, find_board
from wayfox.rollouts.boards.views import View
from wayfox.rollouts.making import EnvMaker

MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
MINIGRID = {"render_mode": "rgb_array", "highlight": False, "tile_size": 8}


class Room(gym.Env):
    """An agent among things that stand still. `show` turns its kinds of cell into `space`'s."""

    action_space = spaces.Discrete(5)

    def __init__(self, show, space, grid=(5, 5)):
        self.show, self.observation_space, self.grid = show, space, np.array(grid)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.kinds = self.np_random.choice(4, self.grid, p=(0.7, 0.1, 0.1, 0.1))
        self.cell = self.np_random.integers(self.grid)
        return self.step(0)[0], {}

    def step(self, action):
        self.cell = (self.cell + MOVES[action]).clip(0, self.grid - 1)
        self.cells = self.kinds.copy()
        self.cells[*self.cell] = 4
        return self.show(self.cells), 0.0, False, False, {}


def planes(cells):
    return cells[..., None] == np.arange(5)


def box(low, high, shape, dtype):
    return spaces.Box(low, high, shape, dtype)


def drawn_room(seed, tile, grid, margins):
    rng = np.random.default_rng(seed)
    sprites = rng.integers(0, 4, (5, *tile, 3), np.uint8) * 60

    def show(cells):
        board = sprites[cells].swapaxes(1, 2).reshape(grid[0] * tile[0], grid[1] * tile[1], 3)
        return np.pad(board, (*margins, (0, 0)), constant_values=255)

    return lambda: Room(show, box(0, 255, show(np.zeros(grid, int)).shape, np.uint8), grid)


class Glider(gym.Env):
    """A patterned square of 12 pixels that a frame moves by 3."""

    action_space, observation_space = spaces.Discrete(5), box(0, 255, (96, 120, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.corner = self.np_random.integers(20, 60, 2)
        return self.step(0)[0], {}

    def step(self, action):
        top, left = self.corner = (self.corner + 3 * MOVES[action]).clip(0, 84)
        picture = np.zeros((96, 120, 3), np.uint8)
        picture[top : top + 12, left : left + 12] = (250, 200, 0)
        picture[top + 3 : top + 5, left + 2 : left + 9] = (0, 0, 250)
        return picture, 0.0, False, False, {}


@pytest.mark.parametrize(
    ("game", "grid", "window"),
    [
        ("MiniGrid-ObstructedMaze-1Dlhb-v0", (6, 11), (0, 0, 48, 88)),
        ("MiniGrid-Empty-5x5-v0", (5, 5), (0, 0, 40, 40)),
        (partial(DoorKeyEnv, size=6), (6, 6), (0, 0, 48, 48)),
        ("MinAtar/Freeway-v1", (10, 10), (0, 0, 10, 10)),
        ("MinAtar/Seaquest-v1", (10, 10), (0, 0, 10, 10)),
        ("FrozenLake-v1", (4, 4), (0, 0, 256, 256)),
        ("wayfox/JewelHunt-v0", (5, 10), (0, 0, 40, 80)),
    ],
)
def test_a_games_tiles_are_found_from_its_id(game, grid, window):
    board = find_board(game)
    assert (board.grid, board.view.window, board.repeat) == (grid, window, 1)
    assert board.is_tiled
    assert not board.camera_moves


def test_taxis_board_is_the_one_that_it_draws():
    taxi = pytest.importorskip("gymnasium.envs.toy_text.taxi")
    if not hasattr(taxi, "GRID_ORIGIN"):
        pytest.skip("this Gymnasium draws another Taxi")
    board = find_board("Taxi-v4")
    assert board.grid == (5, 5)
    assert board.view.window[:2] == taxi.GRID_ORIGIN[::-1]
    assert board.view.tile == taxi.CELL_SIZE[::-1]


@pytest.mark.parametrize("seed", range(4))
def test_tiles_of_any_size_are_found_within_any_margins(seed):
    rng = np.random.default_rng(seed)
    tile, grid, margins = (
        rng.integers(5, 11, 2),
        rng.integers(4, 9, 2),
        rng.integers(15, size=(2, 2)),
    )
    board = find_board(drawn_room(seed, tile, grid, margins))
    assert (board.grid, board.view.window) == (tuple(grid), (*margins[:, 0], *(grid * tile)))


@pytest.mark.parametrize("name", ["Bounce", "Traffic", "Meadow"])
def test_a_grid_is_found_though_the_game_does_not_declare_it(name):
    def game():
        env = gym.make(f"wayfox/{name}-v0")
        space = box(0, 255, (3, *env.observation_space["frames"].shape[1:]), np.uint8)
        return gym.wrappers.TransformObservation(env, lambda seen: seen["frames"][3:], space)

    board, size = find_board(game), game().observation_space.shape[1:]
    assert (board.grid, board.repeat) == ((size[0] // 8, size[1] // 8), 1)


def test_an_agent_that_glides_gives_the_cell_and_the_repeat():
    board = find_board(Glider)
    assert (board.grid, board.repeat, board.is_tiled) == ((8, 10), 4, False)
    assert find_board(Glider, grid=(4, 5)).repeat == 8
    assert find_board(Glider, repeat=2).grid == (16, 20)
    env = board.make_env()
    env.reset(seed=0)
    before = env.unwrapped.corner
    env.step(4)
    assert (env.unwrapped.corner - before).tolist() == [0, 12]


def test_a_grid_that_does_not_fit_the_agents_steps_is_named_as_the_cause():
    cause = why_no_agent(find_board(Glider, grid=(4, 5), repeat=1))
    assert "the grid: a step takes the agent 3 pixels, and a cell has 24" in cause
    assert "another kind" in why_no_agent(find_board(Glider))


@pytest.mark.parametrize(
    ("game", "moves"),
    [
        (EnvMaker("benchmarks.play_limits:Yard-v0", rule="camera"), True),
        (EnvMaker("benchmarks.play_limits:Yard-v0", rule="large", side=5, pits=0), False),
        (EnvMaker("tests.rocks:Rocks-v0"), False),
    ],
)
def test_only_a_picture_that_slides_with_the_actions_is_a_moving_camera(game, moves):
    assert find_board(game).camera_moves is moves


@pytest.mark.parametrize(
    ("show", "space"),
    [
        (planes, box(0, 1, (5, 5, 5), bool)),
        (lambda c: planes(c).transpose(2, 0, 1), box(0, 1, (5, 5, 5), bool)),
        (lambda c: planes(c).astype("f4"), box(0, 1, (5, 5, 5), "f4")),
        (lambda c: planes(c).astype("f4") * 255, box(0, 255, (5, 5, 5), "f4")),
        (lambda c: planes(c) * 2.0 - 1, box(-1, 1, (5, 5, 5), "f8")),
        (lambda c: planes(c).astype("i1"), spaces.MultiBinary((5, 5, 5))),
        (lambda c: c - 1, box(-1, 3, (5, 5), int)),
        (lambda c: c, spaces.MultiDiscrete(np.full((5, 5), 5))),
        (lambda c: np.stack([planes(0 * c), planes(c)]), box(0, 1, (2, 5, 5, 5), bool)),
        (
            lambda c: {"image": planes(c), "lives": 1},
            spaces.Dict(image=box(0, 1, (5, 5, 5), bool), lives=spaces.Discrete(3)),
        ),
    ],
    ids=["last", "first", "0-1", "0-255", "signed", "binary", "ints", "kinds", "stack", "dict"],
)
def test_every_form_of_one_picture_gives_the_same_board(show, space):
    board = find_board(lambda: Room(show, space))
    env = board.make_env()
    seen = env.reset(seed=3)[0]
    assert (board.grid, board.is_tiled) == ((5, 5), True)
    assert seen in env.observation_space
    brightness = 1 if seen.dtype == bool else 255
    np.testing.assert_array_equal(seen, brightness * planes(env.unwrapped.cells))


def test_channels_that_the_pictures_do_not_tell_are_asked_for():
    def game():
        return Room(lambda cells: planes(0 * cells), box(0, 1, (5, 5, 5), bool))

    with pytest.raises(ValueError, match=r"data\.channels_first"):
        find_board(game)
    assert find_board(game, channels_first=True).view.channels_first


def test_floats_with_no_bounds_are_refused():
    with pytest.raises(ValueError, match="range is unclear"):
        find_board(lambda: Room(lambda c: c * 1.0, box(-np.inf, np.inf, (5, 5), float)))


def test_a_larger_board_keeps_the_tiles_and_the_margins():
    small, large = (drawn_room(0, (6, 7), grid, [(3, 9), (5, 1)]) for grid in ((4, 5), (9, 6)))
    board = find_board(small)
    larger = board_like(large, board.view, board.grid, board.repeat)
    assert (larger.grid, larger.view.window, larger.is_tiled) == ((9, 6), (3, 5, 54, 42), True)
    whole = large().reset(seed=1)[0]
    np.testing.assert_array_equal(View(**asdict(board.view))(whole), whole[3:-9, 5:-1])


def test_a_stored_view_takes_what_the_game_renders_and_says_how_to_render_it():
    board = find_board(game := "MiniGrid-DoorKey-8x8-v0")
    assert (board.grid, board.is_tiled) == ((8, 8), True)
    view, env = View(**asdict(board.view)), gym.make(game, **MINIGRID)
    observation = env.reset(seed=5)[0]
    np.testing.assert_array_equal(view(env.render()), board.make_env().reset(seed=5)[0])
    (usual := gym.make(game, render_mode="rgb_array")).reset(seed=5)
    for wrong in (observation, usual.render()):
        with pytest.raises(ValueError, match=r"env.render\(\).*highlight=False, tile_size=8"):
            view(wrong)
    with pytest.raises(ValueError, match="cannot take a goal"):
        view({"frames": np.zeros((6, 64, 64), np.uint8), "goal": (1, 1)})


def test_an_agent_that_learns_from_rewards_says_that_it_takes_no_goal():
    space = spaces.Dict(cell=box(0, 1, (2,), "f4"))
    agent = recipe_of(config := Config(method="ppo")).policy(
        config, ActorCritic(Encoder(space), space, spaces.Discrete(2))
    )
    seen = {"cell": np.zeros(2, "f4")}
    assert agent(seen) in (0, 1)
    for given, goal in ((seen, (1, 1)), (seen | {"goal": (1, 1)}, None)):
        with pytest.raises(ValueError, match="cannot take a goal"):
            agent(given, goal=goal)
