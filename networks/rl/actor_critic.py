"""PPO's policy and value function, for discrete or continuous actions."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from wayfox.networks.arguments import rebuildable
from wayfox.networks.observations import ObservationLayout, States, as_tensors
from wayfox.networks.rl.encoder import feature_count, orthogonal
from wayfox.networks.rl.units import Units, bounds_of


class Assessment(NamedTuple):
    """What the networks say of `B` states and the actions that were taken in them.

    Attributes:
        barrier: the negated mean log-probability of all choices, or for a `Box` of all samples from
            -1 to 1. The other three are `[B]`.
    """

    log_probabilities: Tensor
    entropies: Tensor
    values: Tensor
    barrier: Tensor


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
        recurrent: both also read the hidden state of a GRU of that width, which is 0 at an
            episode's start. Otherwise the hidden state is `[B, 0]`.
    """

    def __init__(
        self,
        encoder: nn.Module,
        observation_space: Space[Any],
        action_space: Space[Any],
        hidden: int = 64,
        recurrent: bool = False,
    ) -> None:
        super().__init__()
        self.encoder, self.space = encoder, action_space
        self.layout = ObservationLayout(observation_space)
        self.log_std: nn.Parameter | None = None
        self.observation_space, self.choices = observation_space, _choices(action_space)
        self.outputs = outputs = sum(self.choices) or math.prod(action_space.shape or ())
        if not self.choices:
            self.log_std, self.units = nn.Parameter(torch.zeros(outputs)), _units(action_space)
        self.features = feature_count(encoder, observation_space)
        self.cell = nn.GRUCell(self.features, hidden) if recurrent else None
        inputs = self.features + hidden * recurrent
        self.actor = _mlp(inputs, hidden, outputs, gain=0.01)
        # With sparse rewards, a critic that starts at random would steer the policy at random.
        self.critic = _mlp(inputs, hidden, 1, gain=0.0)

    def initial_hidden(self, count: int) -> Tensor:
        """The `[count, S]` hidden state at an episode's start."""
        size = self.cell.hidden_size if self.cell else 0
        return next(self.actor.parameters()).new_zeros(count, size)

    def recall(self, features: Tensor, hidden: Tensor, ended: Tensor | None = None) -> Tensor:
        """What both networks read: each step's features, and then the hidden state after it.

        Args:
            features: the encoder's, `[T·B, F]` for `T` steps of `B` environments.
            hidden: `[B, S]`, before the first step.
            ended: `[T·B]`, whether a step ended its episode. Without it, `T` is 1.
        """
        if self.cell is None:
            return features
        if ended is None:
            return torch.cat([features, self.cell(features, hidden)], dim=1)
        states, count = [], len(hidden)
        for step, goes_on in zip(features.split(count), (~ended).split(count), strict=True):
            states.append(self.cell(step, hidden))
            hidden = states[-1] * goes_on[:, None]
        return torch.cat([features, torch.cat(states)], dim=1)

    def forward(self, parts: Sequence[Tensor], hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The actor's `[B, A]` outputs and the next hidden state, for each array of `B` states."""
        inputs = self.recall(self.encoder(parts), hidden)
        return self.actor(inputs).float(), inputs[:, self.features :]

    def assess(self, inputs: Tensor, actions: Tensor) -> Assessment:
        """For a batch from `recall`, and one from `sample`."""
        outputs, values = self.actor(inputs).float(), self.critic(inputs).float()[:, 0]
        if self.log_std is None:
            # As `[A, B]`: a softmax over a short last dimension takes eight times as long.
            parts = outputs.T.contiguous().split(self.choices)
            logs = torch.cat([each.log_softmax(0) for each in parts])
            firsts = actions.new_tensor([0, *accumulate(self.choices[:-1])])
            taken = logs.gather(0, (actions.reshape(len(actions), -1) + firsts).T)
            return Assessment(taken.sum(0), -(logs.exp() * logs).sum(0), values, -logs.mean())
        normal = torch.distributions.Normal(outputs, self.log_std.exp(), validate_args=False)
        barrier = ((outputs.square() + 1 / 3) / (2 * normal.variance) + self.log_std).mean()
        return Assessment(normal.log_prob(actions).sum(1), normal.entropy().sum(1), values, barrier)

    @torch.no_grad()
    def sample(
        self, states: States, hidden: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """`choose` with noise from `rng`, on the CPU, and the next hidden state."""
        outputs, hidden = self(as_tensors(states, hidden.device), hidden)
        if (outputs := outputs.cpu()).isnan().any():
            raise FloatingPointError("the policy's output is NaN")
        size = outputs.shape
        noise = rng.gumbel(size=size) if self.choices else rng.standard_normal(size, np.float32)
        return self.choose(outputs, torch.from_numpy(noise)), hidden

    def choose(self, outputs: Tensor, noise: Tensor | float = 0.0) -> Tensor:
        """`[B, parts]` indices for Gumbel noise, or `[B, A]` unbounded vectors for normal noise.

        Without noise they are the most likely.
        """
        if self.log_std is not None:
            return outputs + noise * self.log_std.float().exp().cpu()
        return torch.stack([each.argmax(1) for each in (outputs + noise).split(self.choices, 1)], 1)

    def for_environment(self, samples: Tensor) -> Tensor:
        """A batch from `choose`, on the CPU, as members of the action space."""
        space: Any = self.space
        actions = samples.reshape(-1, *space.shape)
        if self.choices:
            actions = actions + torch.as_tensor(getattr(space, "start", 0))
        else:
            actions = self.units.offset.cpu() + self.units.scale.cpu() * actions
            low, high = map(torch.from_numpy, bounds_of(space)[:2])
            actions = (actions if space.dtype.kind == "f" else actions.round()).double()
            actions = actions.maximum(low).minimum(high)
        return actions.to(getattr(torch, space.dtype.name))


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
