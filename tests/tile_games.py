"""Small games whose rules are known, observed as arrays of integers."""

import gymnasium as gym
import numpy as np

FLOOR, WALL, AGENT, COIN, LEVER, DOOR, PARCEL, DEPOT, PIT, ICE = range(10)
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])

MAPS = {
    # The lever opens the door from across the board.
    "lever": ["#########", "#L...#..#", "#....D..#", "#....#.C#", "#########"],
    # The coin pays 1 and the depot 10, if the parcel was fetched. Either ends the game.
    "parcel": ["#######", "#P...T#", "#.....#", "#..C..#", "#######"],
    # Ice takes the agent down in place of its move, one time in three.
    "ice": ["#######", "#.....#", "#.###.#", "#.~~~C#", "#.OOO.#", "#######"],
    "hall": ["#########", "#.......#", "#...O...#", "#....O..#", "#......C#", "#########"],
    "pond": ["#######", "#.....#", "#.~~~C#", "#.OOO.#", "#######"],
    "slope": ["#######", "#.~~~.#", "#.~~~.#", "#.~~~.#", "#.~~~.#", "#######"],
}


class Tiles(gym.Env):
    """The agent starts on a random floor cell of the first column, and has 40 steps."""

    action_space = gym.spaces.Discrete(4)

    def __init__(self, name):
        self.map = np.array([[".#@CLDPTO~".index(each) for each in row] for row in MAPS[name]])
        self.observation_space = gym.spaces.Box(0, ICE, self.map.shape, np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.board, self.time = self.map.copy(), 0
        self.cell = (self.np_random.choice(np.flatnonzero(self.map[:, 1] == FLOOR)), 1)
        return self.seen(), {}

    def step(self, action):
        slips = self.board[self.cell] == ICE and self.np_random.random() < 1 / 3
        aim, self.time = tuple(self.cell + MOVES[1 if slips else action]), self.time + 1
        met, has_parcel = self.board[aim], PARCEL not in self.board
        if met == LEVER:
            self.board[self.board == DOOR] = FLOOR
        elif met not in (WALL, DOOR) and (met != DEPOT or has_parcel):
            self.cell = aim
            self.board[aim] = FLOOR if met == PARCEL else met
        here = self.board[self.cell]
        reward, ends = {COIN: 1.0, DEPOT: 10.0}.get(here, 0.0), here in (COIN, DEPOT, PIT)
        return self.seen(), reward, ends, self.time == 40, {}

    def seen(self):
        seen = self.board.copy()
        seen[self.cell] = AGENT
        return seen


class Road(gym.Env):
    """Cars enter three lanes from the left at random, and move one cell a step. The top row pays 1.

    If it is deadly, a crash or the top row ends the game. Otherwise they send the agent back.
    """

    CAR, CRASH, ENTERS, START = 1, 3, 0.2, (4, 3)
    action_space = gym.spaces.Discrete(5)
    observation_space = gym.spaces.Box(0, CRASH, (5, 7), np.int64)

    def __init__(self, is_deadly):
        self.is_deadly = is_deadly

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cars, self.cell, self.time = np.zeros((5, 7), np.int64), self.START, 0
        self.cars[1:4] = self.np_random.random((3, 7)) < self.ENTERS
        return self.seen(), {}

    def step(self, action):
        self.cars, self.time = np.roll(self.cars, 1, axis=1), self.time + 1
        self.cars[1:4, 0] = self.np_random.random(3) < self.ENTERS
        self.cell = tuple(np.clip(self.cell + np.vstack([MOVES, (0, 0)])[action], 0, (4, 6)))
        has_crossed = self.cell[0] == 0
        is_over = bool(has_crossed or self.cars[self.cell])
        if is_over and not self.is_deadly:
            self.cell = self.START
        return self.seen(), float(has_crossed), is_over and self.is_deadly, self.time == 40, {}

    def seen(self):
        seen = self.cars.copy()
        seen[self.cell] = self.CRASH if seen[self.cell] else AGENT
        return seen


class Haunted(Tiles):
    """The coin lies beyond two ghosts, which drift at random. To walk into one is fatal."""

    def __init__(self):
        super().__init__("hall")

    def step(self, action):
        *_, reward, terminated, truncated, info = super().step(action)
        for ghost in np.argwhere(self.board == PIT):
            aim = tuple(ghost + MOVES[self.np_random.integers(4)])
            if self.board[aim] == FLOOR and aim != self.cell and not terminated:
                self.board[tuple(ghost)], self.board[aim] = FLOOR, PIT
        return self.seen(), reward, terminated, truncated, info


class Sinking(Tiles):
    """A pit hides the agent."""

    def seen(self):
        return self.board.copy() if self.board[self.cell] == PIT else super().seen()


class Unpaid(Tiles):
    """Nothing pays. Only `info` tells the coin from the pits."""

    def step(self, action):
        seen, reward, *flags, _ = super().step(action)
        return seen, 0.0, *flags, {"is_success": reward > 0}


class Confetti(gym.Env):
    """Each picture has a tile of a new colour."""

    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.Box(0, 255, (6, 6, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.integers(256, size=(6, 6, 3), dtype=np.uint8), 0.0, False, False, {}


gym.register("Tiles-v0", Tiles)
