"""MinAtar's Freeway on its own seven planes, as one crossing. This needs the extra `minatar`.

Importing this registers `Freeway-v0`:
python train.py config=examples/freeway.yaml
"""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

_SIDE, _PLANES, _COLUMN = 10, 7, 4
_CAR_PLANE = 1
_FRAMES_A_MOVE, _MOST_STEPS, _GAP = 3, 100, 2

_BUTTONS, _ROWS = (0, 2, 4), (0, -1, 1)
"""For stay, up and down: the game's action, and the change of row."""


class Freeway(gym.Env[Any, Any]):
    """Reach the top row without a hit. The actions are 0 stay, 1 up and 2 down.

    The game lets the chicken move once in three frames, so that is one step. It keeps its sticky
    actions: one time in ten a press comes a frame late, and the step is then longer.
    """

    def __init__(self) -> None:
        try:
            from minatar import Environment
        except ImportError as error:
            raise gym.error.DependencyNotInstalled(
                f'{error}; in a clone of Wayfox, run: pip install ".[minatar]"'
            ) from None
        self._new_game = Environment
        self.action_space = spaces.Discrete(len(_BUTTONS))
        self.observation_space = spaces.Dict(
            frames=spaces.Box(0, 1, (2 * _PLANES, _SIDE, _SIDE), np.bool_),
            position=spaces.MultiDiscrete([_SIDE, _SIDE]),
            goal=spaces.MultiDiscrete([_SIDE, _SIDE]),
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Start a game, and wait out the three frames in which the chicken cannot yet move."""
        super().reset(seed=seed)
        self.game = self._new_game("freeway")
        self.game.seed(int(self.np_random.integers(2**32)))
        self.game.reset()
        self._planes = self.game.state()
        return self._observe(_play(self.game, 0)[0]), {}

    def step(self, action: Any) -> Any:
        """The episode ends on the top row, or at the first hit."""
        row, is_hit = _play(self.game, int(action))
        return self._observe(row), float(row == 0), row == 0 or is_hit, False, {}

    def expert_path(self) -> NDArray[np.int64]:
        """The cells of a shortest crossing that keeps two frames clear of every car.

        With no such gap, the expert would take chances that it alone can see, such as that its next
        press does not come late. The gap shrinks only where the traffic leaves no way with it.
        """
        cars = _cars_ahead(deepcopy(self.game))
        for gap in range(_GAP, -1, -1):
            if rows := _crossing(self.game, cars, gap):
                return np.array([(row, _COLUMN) for row in rows], np.int64)
        raise ValueError(f"this traffic cannot be crossed in {_MOST_STEPS} steps")

    def _observe(self, row: int) -> dict[str, Any]:
        previous, self._planes = self._planes, self.game.state()
        frames = np.concatenate([previous, self._planes], axis=2).transpose(2, 0, 1)
        position, goal = np.array([(row, _COLUMN), (0, _COLUMN)], np.int64)
        return {"frames": frames, "position": position, "goal": goal}


def _play(game: Any, action: int) -> tuple[int, bool]:
    """Press until the chicken moves, and wait until it can again. Gives its row, and if it is hit.

    The game answers a win and a hit alike by sending the chicken back, so its row is tracked here.
    """
    row, frames = game.env.pos, 0
    while action or frames < _FRAMES_A_MOVE or game.env.move_timer:
        could_move = not game.env.move_timer
        game.act(_BUTTONS[action])
        if could_move and game.env.move_timer:
            row, action = min(row + _ROWS[_BUTTONS.index(game.last_action)], _SIDE - 1), 0
        if row != game.env.pos:
            return row, row > 0
        frames += 1
    return row, False


def _crossing(start: Any, cars: NDArray[np.bool_], gap: int) -> list[int] | None:
    """The rows of a shortest crossing, by A* search over copies of the game `start`."""
    frontier, seen = [([start.env.pos], start)], set()
    while frontier:
        frontier.sort(key=lambda node: (len(node[0]) + node[0][-1], node[0]), reverse=True)
        rows, before = frontier.pop()
        for action, change in enumerate(_ROWS if len(rows) <= _MOST_STEPS else ()):
            row, is_hit = _play(game := deepcopy(before), action)
            first, last = (
                start.env.terminate_timer - e.env.terminate_timer for e in (before, game)
            )
            is_close = is_hit or cars[max(first - gap, 0) : last + gap + 1, row].any()
            if is_close or row != rows[-1] + change or (row, last) in seen:
                continue
            if row == 0:
                return [*rows, row]
            seen.add((row, last))
            frontier.append(([*rows, row], game))
    return None


def _cars_ahead(game: Any) -> NDArray[np.bool_]:
    """`[frames, 10]`: the rows with a car in the chicken's column, from now on. It plays `game`."""
    cars = []
    for _ in range(_MOST_STEPS * (_FRAMES_A_MOVE + 1)):
        cars.append(game.state()[:, _COLUMN, _CAR_PLANE])
        game.act(_BUTTONS[0])
    return np.array(cars)


class Lanes(nn.Module):
    """Gives a cell's costs from its own row, with the same weights for all rows.

    It is told nothing else: not which plane is a car, nor what the trails say of their speed.

    Args:
        horizon: T, the number of steps to give costs for.
        hidden: the size of each cell's hidden layer.
        caution: multiplies the costs in eval mode. Demonstrations teach only that a car costs more
            than the wait for it, and a hit is much worse than that.
    """

    def __init__(self, horizon: int, hidden: int = 32, caution: float = 3.0) -> None:
        super().__init__()
        self.row = nn.Conv2d(2 * _PLANES, hidden, (1, _SIDE - 1), padding="same")
        self.log_cost, self.caution = nn.Conv2d(hidden, horizon, 1), caution

    def forward(self, frames: Tensor) -> Tensor:
        """`[B, 14, 10, 10]` planes of 0 and 1 to `[B, T, 10, 10]` costs."""
        log_costs: Tensor = self.log_cost(self.row(4 * frames).relu()) - 2
        return log_costs.clamp(max=12).exp() * (1 if self.training else self.caution)


gym.register("Freeway-v0", f"{__name__}:Freeway", max_episode_steps=_MOST_STEPS)
