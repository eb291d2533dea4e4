"""One small game whose rules can each be changed, to find what learning from play copes with.

Importing this registers `Yard-v0` and `Paid-v0`. The sweeps `play_limits` and `play_rewards` train
on each rule, and on each way of paying.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

_RULES = ("plain", "large", "thorns", "heading", "chaser", "key", "camera", "unpaid")
_PAYS = ("plain", "gem", "steps", "dear", "noise", "shaped", "exit", "survive", "pellets", "lives")
_MOVES = np.array([(0, -1), (1, 0), (0, 0), (0, 1), (-1, 0)])
_HEADINGS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
_AGENT, _COIN, _PIT, _OTHER = range(4)
_STEPS = 40


class Yard(gym.Env[Any, Any]):
    """Reach the coin in 40 steps, past deadly pits. The observation is four planes of booleans.

    Args:
        rule: `large` makes the agent 2x2 cells. With `thorns`, a pit only costs 1, and a coin is
            followed by the next. With `heading`, the actions turn or go forward. With `chaser`, a
            guard steps towards the agent every second step. With `key`, the coin pays only after
            the key is taken. `camera` keeps the agent in the middle, and `unpaid` pays nothing.
        side: the rows, and the columns.
        pits: how many there are. A level may have no way to win.
    """

    def __init__(self, rule: str = "plain", side: int = 7, pits: int = 5) -> None:
        if rule not in _RULES:
            raise ValueError(f"rule must be one of {', '.join(_RULES)}, got {rule!r}")
        self.rule, self.grid_shape, self._pits = rule, (side, side), pits
        self.observation_space = gym.spaces.Box(0, 1, (side, side, 4), np.bool_)
        self.action_space = gym.spaces.Discrete(3 if rule == "heading" else len(_MOVES))
        self._size = 2 if rule == "large" else 1

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Put all things on different cells."""
        super().reset(seed=seed)
        self.position = self.np_random.integers(self.grid_shape[0] - self._size + 1, size=2)
        self._planes, self._step, self._heading = np.zeros((*self.grid_shape, 4), bool), 0, 0
        self._planes[self._body][..., _AGENT] = True
        for plane in [_COIN] + [_PIT] * self._pits + [_OTHER] * (self.rule in ("chaser", "key")):
            self._add(plane)
        return self._observe(), {}

    def step(self, action: Any) -> Any:
        """A move off the grid stays."""
        move, planes = _MOVES[action], self._planes
        if self.rule == "heading":
            self._heading = (self._heading + (0, 1, -1)[action]) % 4
            move = _HEADINGS[self._heading] * (action == 0)
        self.position = (self.position + move).clip(0, self.grid_shape[0] - self._size)
        self._step += 1
        under, planes[..., _AGENT] = planes[self._body], False
        under[..., _AGENT] = True
        if self.rule == "key":
            under[..., _OTHER] = False
        elif self.rule == "chaser" and self._step % 2 and not under[..., _OTHER].any():
            gap = self.position - (guard := np.argwhere(planes[..., _OTHER])[0])
            guard += np.sign(gap) * (np.arange(2) == abs(gap).argmax())
            planes[..., _OTHER], planes[(*guard, _OTHER)] = False, True
        is_hurt = bool(under[..., _PIT:].any())
        is_locked = self.rule == "unpaid" or (self.rule == "key" and planes[..., _OTHER].any())
        is_paid = bool(under[..., _COIN].any()) and not (is_hurt or is_locked)
        if self.rule == "thorns":
            if is_paid:
                under[..., _COIN] = False
                self._add(_COIN)
            return self._observe(), is_paid - is_hurt, False, self._step >= _STEPS, {}
        ends = is_paid or is_hurt
        return self._observe(), float(is_paid), ends, not ends and self._step >= _STEPS, {}

    @property
    def _body(self) -> tuple[slice, ...]:
        return tuple(slice(each, each + self._size) for each in self.position)

    def _add(self, plane: int) -> None:
        self._planes[(*self.np_random.choice(np.argwhere(~self._planes.any(axis=2))), plane)] = True

    def _observe(self) -> NDArray[np.bool_]:
        planes = self._planes.copy()
        if self.rule == "heading":  # It shows as a mark on the cell ahead.
            ahead = (self.position + _HEADINGS[self._heading]) % self.grid_shape
            planes[(*ahead, _OTHER)] = True
        shift = self.grid_shape[0] // 2 - self.position
        return np.roll(planes, shift, axis=(0, 1)) if self.rule == "camera" else planes


class Paid(Yard):
    """The plain game on 5x5 cells with two pits, under one of several ways to pay for it.

    Args:
        pay: `gem` adds a gem of 100, which ends the game too. `steps` charges 0.01 a step, and
            `dear` 1. `noise` adds 0.01 of noise, and `shaped` 0.1 for each step towards the coin,
            or minus that. With `exit` the game goes on after the coin, to an exit that pays 0 and
            is the success. `survive` has no coin, pays 1 a step, and is won at the time limit.
            `pellets` fills the floor with coins, and is won with the last. With `lives`, a pit
            pays nothing and only sends the agent back to its start.
        scale: multiplies every reward.
    """

    def __init__(self, pay: str = "plain", scale: float = 1.0) -> None:
        if pay not in _PAYS:
            raise ValueError(f"pay must be one of {', '.join(_PAYS)}, got {pay!r}")
        super().__init__(side=5, pits=2)
        self.pay, self.scale = pay, scale

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Add what the way of paying needs."""
        super().reset(seed=seed)
        self._start, planes = self.position, self._planes
        self._coin = np.argwhere(planes[..., _COIN])[0]
        if self.pay in ("gem", "exit"):
            self._add(_OTHER)
        if self.pay in ("pellets", "survive"):
            planes[..., _COIN] = ~planes[..., [_AGENT, _PIT]].any(axis=2) & (self.pay == "pellets")
        return self._observe(), {}

    def step(self, action: Any) -> Any:
        """Take a step."""
        before, pay, planes = self.position, self.pay, self._planes
        self.position, self._step = (before + _MOVES[action]).clip(0, 4), self._step + 1
        _, coin, pit, other = planes[(*self.position,)].tolist()
        planes[(*self.position, _COIN)] = False
        if pit and pay == "lives":
            self.position, pit = self._start, False
        planes[(*before, _AGENT)], planes[(*self.position, _AGENT)] = False, True
        nearer = abs(before - self._coin).sum() - abs(self.position - self._coin).sum()
        extra = {"gem": 100 * other, "steps": -0.01, "dear": -1 + coin, "shaped": 0.1 * nearer}
        extra |= {"noise": self.np_random.normal(0, 0.01), "survive": 1}
        is_last = self._step >= _STEPS
        goals = {"gem": other, "exit": other, "survive": is_last and not pit}
        won = goals.get(pay, coin and not planes[..., _COIN].any())
        ends = pit or other or (won and pay != "survive") or (coin and pay == "gem")
        info = {"is_success": won} if pay in ("exit", "survive", "pellets") else {}
        reward = self.scale * (coin + extra.get(pay, 0))
        return self._observe(), reward, ends, is_last and not ends, info


gym.register("Yard-v0", f"{__name__}:Yard")
gym.register("Paid-v0", f"{__name__}:Paid")
