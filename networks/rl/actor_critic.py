"""PPO's policy and value function, for discrete or continuous actions."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray
from torch import Tensor, nn

from wayfox.networks.arguments import rebuildable
from wayfox.networks.observations import Layout, States, as_tensors
from wayfox.networks.rl.encoder import feature_count, orthogonal
from wayfox.networks.rl.units import Units, bounds_of


class Assessment(NamedTuple):
    """What the networks say of `B` states and the actions that were taken in them.

    Attributes:
        barrier: the negated mean log-probability of all discrete choices; 0 for a `Box`. The other
            three are `[B]`.
    """

    log_probabilities: Tensor
    entropies: Tensor
    values: Tensor
    barrier: Tensor | float


@rebuildable
class ActorCritic(nn.Module):
    """Two separate tanh networks on one encoder's features.

    Each discrete part of an action is categorical. A `Box` is Gaussian, with a learned spread that
    is the same in every state. Samples from -1 to 1 span its bounds, where it has both. If it holds
    integers, the action is rounded.

    Args:
        encoder: maps a tensor for each array of the observation to `[B, F]` features.
        observation_space: the environment's.
        action_space: the environment's; `Discrete`, `MultiDiscrete`, `MultiBinary` or `Box`.
        hidden: the width of each network's two hidden layers.
    """

    def __init__(
        self,
        encoder: nn.Module,
        observation_space: Space[Any],
        action_space: Space[Any],
        hidden: int = 64,
    ) -> None:
        super().__init__()
        self.encoder, self.layout, self.space = encoder, Layout(observation_space), action_space
        self.log_std: nn.Parameter | None = None
        self.observation_space, self.choices = observation_space, _choices(action_space)
        outputs = sum(self.choices) or math.prod(action_space.shape or ())
        if not self.choices:
            self.log_std, self.units = nn.Parameter(torch.zeros(outputs)), _units(action_space)
        features = feature_count(encoder, observation_space)
        self.actor = _mlp(features, hidden, outputs, gain=0.01)
        # With sparse rewards, a critic that starts at random would steer the policy at random.
        self.critic = _mlp(features, hidden, 1, gain=0.0)

    def forward(self, parts: Sequence[Tensor], actions: Tensor) -> Assessment:
        """For a `[B, ...]` tensor of each array of the observations, and a batch from `sample`."""
        return self.assess(self.encoder(parts), actions)

    def assess(self, features: Tensor, actions: Tensor) -> Assessment:
        """The same, for the encoder's `[B, F]` features."""
        outputs, values = self.actor(features).float(), self.critic(features).float()[:, 0]
        if self.log_std is None:
            # As `[A, B]`: a softmax over a short last dimension takes eight times as long.
            parts = outputs.T.contiguous().split(self.choices)
            logs = torch.cat([each.log_softmax(0) for each in parts])
            firsts = actions.new_tensor([0, *accumulate(self.choices[:-1])])
            taken = logs.gather(0, (actions.reshape(len(actions), -1) + firsts).T)
            return Assessment(taken.sum(0), -(logs.exp() * logs).sum(0), values, -logs.mean())
        normal = torch.distributions.Normal(outputs, self.log_std.exp(), validate_args=False)
        return Assessment(normal.log_prob(actions).sum(1), normal.entropy().sum(1), values, 0.0)

    @torch.no_grad()
    def sample(self, states: States, rng: np.random.Generator) -> NDArray[Any]:
        """`[B]` or `[B, A]` indices, or `[B, A]` unbounded vectors, drawn with `rng`."""
        device = next(self.parameters()).device
        outputs = self.actor(self.encoder(as_tensors(states, device))).float().cpu().numpy()
        if np.isnan(outputs).any():
            raise FloatingPointError("the policy's output is NaN")
        if self.log_std is None:
            return self._highest(outputs + rng.gumbel(size=outputs.shape))
        noise = rng.standard_normal(outputs.shape, dtype=np.float32)
        return outputs + noise * self.log_std.float().exp().cpu().numpy()  # type: ignore[no-any-return]

    @torch.no_grad()
    def most_likely(self, parts: Sequence[Tensor]) -> NDArray[Any]:
        """As `sample` without its noise, for a tensor of each array of the observations."""
        outputs: NDArray[Any] = self.actor(self.encoder(parts)).float().cpu().numpy()
        return self._highest(outputs) if self.choices else outputs

    def for_environment(self, samples: NDArray[Any]) -> NDArray[Any]:
        """A batch from `sample` as members of the action space."""
        space: Any = self.space
        shaped: NDArray[Any] = samples.reshape(-1, *space.shape)
        if self.choices:
            shaped = shaped + getattr(space, "start", 0)
        else:
            offset, scale = (each.float().cpu().numpy() for each in self.units.buffers())
            shaped = offset + scale * shaped
            shaped = (shaped if space.dtype.kind == "f" else shaped.round()).clip(
                space.low, space.high
            )
        return np.asarray(shaped, space.dtype)

    def _highest(self, scores: NDArray[Any]) -> NDArray[Any]:
        if isinstance(self.space, spaces.Discrete):
            return scores.argmax(axis=1)  # type: ignore[no-any-return]
        parts = np.split(scores, np.cumsum(self.choices[:-1], dtype=int), axis=1)
        return np.stack([part.argmax(axis=1) for part in parts], axis=1)


def _choices(space: Any) -> list[int]:
    """The number of values of each discrete part of an action; none for a `Box`."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().tolist()
    if isinstance(space, spaces.MultiBinary):
        return [2] * math.prod(space.shape)
    if not isinstance(space, spaces.Box):
        raise ValueError(
            f"actions must be Discrete, MultiDiscrete, MultiBinary or Box, got {space}"
        )
    return []


def _units(space: Any) -> Units:
    low, high, is_bounded = bounds_of(space)
    middle = np.where(is_bounded, low / 2 + high / 2, np.clip(0, low, high))
    return Units(middle, np.where(is_bounded, high / 2 - low / 2, 1), usual=1)


def _mlp(features: int, hidden: int, outputs: int, gain: float) -> nn.Sequential:
    return nn.Sequential(
        orthogonal(nn.Linear(features, hidden)),
        nn.Tanh(),
        orthogonal(nn.Linear(hidden, hidden)),
        nn.Tanh(),
        orthogonal(nn.Linear(hidden, outputs), gain),
    )
