"""A cost network that forecasts the pictures, and gives each cell a cost from them."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.forecast.forecaster import Forecaster, pointwise

_COST_HIDDEN, _LEAK = 32, 0.1
"""With plain ReLUs, a rare tile can switch off every unit, and then its cost cannot be learned."""

_RISK_WEIGHT = 30.0
"""A chance of one in ten to meet a hazard is then worth a detour of three steps."""

_HAZARD = 3.0
"""A tile whose own cost is above this is a hazard, as is a change whose logit is. Under the
contrast loss that is so if the expert steps on such cells less than half as often as they occur."""

_HIDDEN, _REACH = range(8, 1025), range(1, 9)


@rebuildable
class Forecast(nn.Module):
    """Gives costs for a world whose motion is learned. No weight depends on the grid or on T.

    A cell has three logits at each step. The first gives its forecast tile's own cost, which is low
    if the expert steps on such tiles. The second gives the risk that the cell really holds a
    hazard. That puts a cost on a faint blur, which an expert who knows the future steps on as
    readily as on ground. The third, the veto, gives a cost to how the cell changes. It reads the
    tiles before the step, after it and one step later, so it sees a hazard that passes between two
    pictures. For the first step that includes the present tile, which is never a blur.

    `ForecastModule` trains it, and `ForecastPolicy` plans on it.

    Args:
        horizon: T, the number of steps to give costs for. Step 0 is the present, and is free.
        cell_pixels: the side of a cell in the frames.
        channels: those of one picture.
        hidden: the size of each cell's state in the forecast.
        reach: how many cells a thing can move in one step, at most.
        fade: a cost t steps ahead counts `fade**t` times, since the far future is less certain.
            The part of a cell's cost that is there at every step, such as a wall's, never fades.
        still: a control, which takes the current picture as the forecast for every step.

    Attributes:
        floor: is subtracted from each tile's own cost, so that ordinary ground is free.
    """

    floor: Tensor

    def __init__(
        self,
        horizon: int = 12,
        cell_pixels: int = CELL_PIXELS,
        channels: int = 3,
        hidden: int = 64,
        reach: int = 1,
        fade: float = 0.7,
        still: bool = False,
    ) -> None:
        super().__init__()
        if horizon < 2:
            raise ValueError(f"a forecast needs a horizon of at least 2 steps, got {horizon}")
        for name, value, allowed in (("hidden", hidden, _HIDDEN), ("reach", reach, _REACH)):
            if value not in allowed:
                raise ValueError(f"{name} must be from {allowed[0]} to {allowed[-1]}, got {value}")
        if not 0 < fade <= 1:
            raise ValueError(f"fade must be above 0 and at most 1, got {fade}")
        self.horizon, self.channels, self.fade, self.still = horizon, channels, fade, still
        self.forecaster = Forecaster(channels, cell_pixels, hidden, reach)
        self.look = nn.Linear(channels * cell_pixels**2, _COST_HIDDEN)
        self.heads = nn.Linear(_COST_HIDDEN, 2)
        read = nn.Linear(self.look.in_features, 3 * _COST_HIDDEN)
        self.veto = nn.ModuleDict({"read": read, "head": nn.Linear(_COST_HIDDEN, 1)})
        for weight in self.veto["head"].parameters():  # An untrained veto costs nothing.
            nn.init.zeros_(weight)
        self.register_buffer("floor", torch.zeros(()))

    def cost_weights(self) -> list[nn.Parameter]:
        """All weights but the forecaster's."""
        return [*self.look.parameters(), *self.heads.parameters(), *self.veto.parameters()]

    def forward(self, frames: Tensor) -> Tensor:
        """`[B, 2C, height, width]` frames in [0, 1] to `[B, T, H, W]` costs."""
        own, risk, change = self.logits(frames)
        return self.faded(self.own_cost(own) + self.danger(risk, change))

    def pictures(self, frames: Tensor) -> Tensor:
        """`[B, T, C, height, width]` in [0, 1]: the current picture, and then the forecast."""
        current = frames[:, None, self.channels :]
        if self.still:
            return current.repeat(1, self.horizon, 1, 1, 1)
        later = self.forecaster.pictures(self.forecaster(self._tiles(frames), self.horizon - 1))
        return torch.cat([current, later.clamp(0, 1).to(current.dtype)], dim=1)

    def logits(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each is `[B, T - 1, H, W]`, for the steps ahead. The forecast gets no gradient."""
        tiles, steps = self._tiles(frames), self.horizon - 1
        present = tiles[:, 1].flatten(1, 2)
        if self.still:
            states, mean = present[:, None].expand(-1, steps, -1, -1), 0 * present[0, 0]
            decode = torch.eye(len(mean)).to(mean)
        else:
            with torch.no_grad():
                states = self.forecaster.states(tiles, steps).flatten(2, 3)
            decode, mean = (each.detach() for each in self.forecaster.decode.parameters())
        # Decoding a tile and reading it are both linear, so the tiles need not be drawn.
        read: Any = self.veto["read"]
        own = pointwise(states, self.look.weight @ decode, self.look(mean))
        # The veto reads three steps in a row, which is a convolution over time. The present has
        # no state, so its tiles are added afterwards.
        padded = torch.cat([torch.zeros_like(states[:, :1]), states, states[:, -1:]], dim=1)
        kernel = torch.stack((read.weight @ decode).chunk(3), dim=2)[..., None]
        changes = functional.conv2d(padded.movedim(3, 1), kernel, read(mean).view(3, -1).sum(0))
        first = functional.linear(present - mean, read.weight[:_COST_HIDDEN])[:, None]
        changes = changes.movedim(1, 3) + functional.pad(first, (0, 0, 0, 0, 0, steps - 1))
        logits = *self._heads(self.heads, own), *self._heads(self.veto["head"], changes)
        return tuple(each.unflatten(2, tiles.shape[2:4]) for each in logits)

    def own_cost(self, logits: Tensor) -> Tensor:
        """Each tile's own cost, which is never negative."""
        return (functional.softplus(logits) - self.floor).relu()

    def danger(self, risk: Tensor, change: Tensor) -> Tensor:
        """A multiple of minus the log of the chance to be safe, and the cost of a change."""
        return _RISK_WEIGHT * (functional.softplus(risk) + (change - _HAZARD).relu())

    def hazards(self, pictures: Tensor) -> Tensor:
        """`[B, N, H, W]`: the cells of `[B, N, C, height, width]` pictures that show a hazard."""
        own, _ = self._heads(self.heads, self.look(self.forecaster.tiles(pictures)))
        return self.own_cost(own) > _HAZARD

    def faded(self, costs: Tensor) -> Tensor:
        """`[B, T, H, W]`, from the `[B, T - 1, H, W]` costs of the steps ahead."""
        lasting = costs.amin(dim=1, keepdim=True)
        fade = self.fade ** torch.arange(1, self.horizon, device=costs.device)[:, None, None]
        return torch.cat([torch.zeros_like(lasting), lasting + fade * (costs - lasting)], dim=1)

    def _tiles(self, frames: Tensor) -> Tensor:
        if frames.shape[1] != 2 * self.channels:
            raise ValueError(
                f"this network takes two pictures of {self.channels} channels,"
                f" but the frames have {frames.shape[1]} channels in all"
            )
        return self.forecaster.tiles(frames.unflatten(1, (2, self.channels)))

    def _heads(self, heads: nn.Module, features: Tensor) -> tuple[Tensor, ...]:
        logits: Tensor = heads(functional.leaky_relu_(features, _LEAK)).to(self.floor.dtype)
        if not torch.compiler.is_compiling() and logits.isnan().any():
            raise FloatingPointError("the network's output is NaN")
        return logits.movedim(-1, 0).contiguous().unbind()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *further: Any) -> None:
        """A checkpoint of release 0.1.0 has no veto, and gets an untrained one."""
        for name, weight in self.veto.state_dict().items():
            state.setdefault(f"{prefix}veto.{name}", weight * name.startswith("read"))
        super()._load_from_state_dict(state, prefix, *further)
