"""A cost for coming back to a state of the same episode, however long the loop was."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from numpy.typing import NDArray
from torch import Tensor

from wayfox.networks.observations import MEMORY_BYTES, ObservationLayout, States, as_tensors
from wayfox.networks.rl.encoder import flat_reader
from wayfox.reachability.streaming import StreamingCost
from wayfox.reachability.transitions import digests

_KEY_SIZE, _CHUNK_STEPS = 32, 32


class Revisits:
    """Compares each state with the earlier ones since its episode's last reward.

    A state that equals the one before it costs 1, and one that equals an older one less, down to 0
    at the memory's end. So a longer loop is cheaper even where all states have been seen.

    For a new state, RNet is asked about the most similar one that lies a whole window back or more,
    since the later ones are near on any path. Similar means near under a fixed random projection,
    whose keys never go stale. So RNet is asked once for each step, and neither time nor memory
    grows with the episode's length. Its answer costs from -0.5 to 0.5: it is unsure about most new
    states, which must not cost half as much as repeats.

    Args:
        space: the observation space.
        cost: has the RNet and the window. Without an RNet, only exact repeats cost.
        steps: how far back it looks, in 1 GB at most.
        decays: if false, all exact repeats cost 1, however old they are.
    """

    def __init__(
        self, space: Space[Any], cost: StreamingCost | None, steps: int, decays: bool = True
    ) -> None:
        self.rnet, self.window = (cost.rnet, cost.k + cost.tolerance) if cost else (None, 1)
        self.steps, self._decays = steps, decays
        self._time, self._layout = 0, ObservationLayout(space)

    def __call__(
        self, states: States, rewarded: NDArray[np.bool_], ended: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """`[T, N]` costs. Each call continues the previous one's episodes.

        Args:
            states: `[T, N]`, those that the steps led to.
            rewarded: `[T, N]`, whether the step earned the task's own reward.
            ended: `[T, N]`, whether it ended the episode.
        """
        if not self._time:
            self._allocate(states.shape[1])
        chunks = [slice(t, t + _CHUNK_STEPS) for t in range(0, len(states), _CHUNK_STEPS)]
        with torch.autocast("cpu", enabled=False), torch.inference_mode():
            return np.concatenate([self._costs(states[c], rewarded[c], ended[c]) for c in chunks])

    def restart(self, envs: list[int]) -> None:
        """Forget the running episodes of `envs`, which were reset from outside."""
        if self._time:
            self._begun[envs] = self._time

    def _allocate(self, envs: int) -> None:
        step_bytes = envs * (self._layout.dtype.itemsize + 4 * _KEY_SIZE)
        self.steps = max(1, min(self.steps, MEMORY_BYTES // step_bytes - _CHUNK_STEPS))
        size = self.steps + _CHUNK_STEPS  # A chunk overwrites nothing that its first step needs.
        self._times, self._begun = np.full(size, -1), np.zeros(envs, np.int64)
        self._states = np.zeros((size, envs), self._layout.dtype)
        self._digests = np.zeros((envs, 1, size), np.int64)
        self._keys = torch.zeros(envs, size, _KEY_SIZE, dtype=torch.float32)
        self._readers = [flat_reader(part) for part in self._layout.parts]
        rng, sizes = np.random.default_rng(0), [each.shape[0] for each in self._readers]
        self._projections = [torch.tensor(rng.standard_normal((n, _KEY_SIZE), "f4")) for n in sizes]

    def _costs(self, states: States, rewarded: Any, ended: Any) -> NDArray[np.float64]:
        now = self._time + np.arange(len(states))[:, None]
        self._time += len(states)
        # A rewarded state is the first of a new stretch. A final state is the last of its own.
        cuts = np.where(ended, now + 1, now * rewarded)
        begun = np.maximum.accumulate(np.concatenate([self._begun[None], cuts]))
        self._begun = begun[-1]
        first = np.maximum(np.where(rewarded, now, begun[:-1]), now - self.steps)

        places = now[:, 0] % len(self._times)
        found = np.reshape(digests(states.ravel()), states.shape)
        self._times[places], self._digests[:, 0, places] = now[:, 0], found.T
        earlier = (self._times >= first.T[..., None]) & (self._times < now)  # [N, T, size]
        weights = earlier * (1 - self._decays * (now - self._times - 1) / self.steps)
        costs = weights.max(2, initial=0, where=self._digests == found.T[..., None]).T
        if self.rnet:
            self._states[places], self._keys[:, places] = states, (keys := self._keys_of(states))
            squares = self._keys.square().sum(2)[:, None]
            distances = torch.baddbmm(squares, keys, self._keys.mT, alpha=-2).numpy()
            np.putmask(distances, ~earlier | (self._times > now - self.window), np.inf)
            is_asked = (first <= now - self.window) & (costs == 0) & (self.rnet.rounds > 0)
            t, env = np.nonzero(is_asked)
            nearest = self._states[distances.argmin(2)[env, t], env]
            costs[t, env] = self.rnet(nearest, states[t, env]) - 0.5
        return costs  # type: ignore[no-any-return]

    def _keys_of(self, states: States) -> Tensor:
        """`[N, T, K]` for `[T, N]` states."""
        arrays = as_tensors(states.ravel(), torch.device("cpu"))
        parts = zip(self._readers, arrays, self._projections, strict=True)
        keys = torch.stack([reader.read(x).float() @ onto for reader, x, onto in parts]).sum(0)
        return keys.view(*states.shape, -1).transpose(0, 1)
