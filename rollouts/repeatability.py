"""The hidden state of play: the global generators, what outlasts a reset, and endless loops."""

import hashlib
import inspect
import io
import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from wayfox.rollouts.making import Env

_PASSIVE_WRAPPERS = {"OrderEnforcing", "PassiveEnvChecker", "AddRenderObservation", "RepeatAction"}
"""Gymnasium's wrappers that keep nothing from one step to the next."""

_RESET_WHOLLY = ("wayfox.envs.", "gymnasium.envs.toy_text.", "gymnasium.envs.classic_control.")

_FIRST_CHECK = 128


def seed_globally(entropy: Sequence[int], on_gpu: bool) -> None:
    """Seed the generators from which a user's network or environment may draw."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    # The CPU's generator alone is far faster to seed than every back end.
    (torch if on_gpu else torch.default_generator).manual_seed(seed)


@contextmanager
def globally_seeded(entropy: Sequence[int]) -> Iterator[None]:
    """`seed_globally` for this block alone."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    pythons, numpys = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    try:
        with torch.random.fork_rng(gpus):
            seed_globally(entropy, bool(gpus))
            yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002


def resets_wholly(env: Env) -> bool:
    """Whether it is known that nothing of an episode outlasts a reset with a seed."""
    is_known = type(env.unwrapped).__module__.startswith(_RESET_WHOLLY)
    return is_known and _wrappers(env) <= {"TimeLimit"}


class LoopFinder:
    """Finds a loop that an episode can never leave.

    An observation that comes back proves nothing: the game may draw or count, and the policy may
    remember. So the whole state of both must come back too. That is slow to read, so it is compared
    only once each time that the episode's length has doubled.

    Args:
        env: the episode's.
        memory: gives all that the policy's actions depend on besides the observation.
    """

    def __init__(self, env: Env, memory: Callable[[], Any]) -> None:
        self._env, self._memory, self._next_check = env, memory, _FIRST_CHECK
        self._observation: bytes | None = None
        self._first: tuple[int, bytes | None] | None = None

    def period(self, step: int, observation: Any) -> int:
        """The loop's length in steps, or 0 if none has been found. Call it after every step."""
        if step == self._next_check:
            self._next_check *= 2
            self._observation, self._first = _digest(observation), None
        elif self._observation and self._observation == _digest(observation):
            state = self._state()
            if self._first is None:
                self._first = step, state
                return 0
            self._observation = None
            if state and state == self._first[1]:
                return step - self._first[0]
        return 0

    def _state(self) -> bytes | None:
        """None if it cannot be read, or if a wrapper, such as a time limit, may hold more of it."""
        game: Any = self._env.unwrapped
        if _wrappers(self._env):
            return None
        if type(game).__module__.startswith("gymnasium.envs.toy_text.") and hasattr(game, "P"):
            # These draw a number at every step, even if their table leaves nothing to chance.
            is_certain = all(len(each) == 1 for row in game.P.values() for each in row.values())
            numbers = [each for each in vars(game).values() if np.isscalar(each)]
            return _digest((numbers, self._memory())) if is_certain else None
        generators = random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
        return _digest((vars(game), generators, self._memory()))


def _wrappers(env: Env) -> set[str]:
    """The names of its wrappers, less those that add nothing to its state."""
    names = set()
    while isinstance(env, gym.Wrapper):
        module, name = type(env).__module__, type(env).__name__
        is_passive = module.startswith("gymnasium.") and name in _PASSIVE_WRAPPERS
        if not (is_passive or module.startswith("wayfox.rollouts.")):
            names.add(name)
        env = env.env
    return names


def _digest(value: Any) -> bytes | None:
    """None if some of `value` is hidden, as the state of an emulator is."""
    try:
        _WholePickler(pickled := io.BytesIO()).dump(value)
    except Exception:  # Pickling runs the objects' own code.
        return None
    return hashlib.sha256(pickled.getvalue()).digest()


class _WholePickler(pickle.Pickler):
    """Refuses an object that chooses what to save, since that may be just its arguments."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):  # Its own pickle holds an address.
            return list, ([value.numpy(force=True)],)
        kind, hooks = type(value), ("__getstate__", "__reduce__", "__reduce_ex__")
        is_plain = kind.__module__.split(".")[0] in ("builtins", "collections", "numpy", "random")
        chooses = any(getattr(kind, each) is not getattr(object, each) for each in hooks)
        if chooses and not (is_plain or isinstance(value, Enum) or inspect.isroutine(value)):
            raise pickle.PicklingError(kind.__name__)
        return NotImplemented
