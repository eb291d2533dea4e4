"""A recurrent network that predicts later pictures from the last two, cell by cell.

A tile is the part of a picture in one cell, flattened to `D = C * cell_pixels**2` numbers.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEAST_SCALE = 0.001


class Forecaster(nn.Module):
    """One block reads the motion from two pictures. A second one is applied once for each step.

    Args:
        channels: C, those of one picture.
        cell_pixels: the side of a cell in the pictures.
        hidden: the size of each cell's state.
        reach: how many cells a thing can move in one step, at most.

    Attributes:
        mean: each channel's mean. With `scale`, it standardises the tiles.
        is_calibrated: whether those two have been set from data.
    """

    mean: Tensor
    scale: Tensor
    is_calibrated: Tensor

    def __init__(self, channels: int, cell_pixels: int, hidden: int, reach: int) -> None:
        super().__init__()
        self.cell_pixels, size = cell_pixels, channels * cell_pixels**2
        self.embed = nn.Linear(size, hidden // 2)
        self.merge = nn.Linear(hidden // 2 * 2, hidden)
        self.read, self.step = _Block(hidden, reach), _Block(hidden, reach)
        self.decode = nn.Linear(hidden, size)
        nn.init.zeros_(self.decode.weight)
        nn.init.zeros_(self.decode.bias)
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("is_calibrated", torch.tensor(False))

    def calibrate(self, mean: Tensor, mean_square: Tensor) -> None:
        """Standardise by these `[C]` moments of pictures in [0, 1] from now on."""
        self.mean.copy_(mean)
        self.scale.copy_((mean_square - mean**2).mean().clamp(min=_LEAST_SCALE**2).sqrt())
        self.is_calibrated.fill_(True)

    def tiles(self, pictures: Tensor) -> Tensor:
        """`[B, N, C, height, width]` pictures in [0, 1] as standardised `[B, N, H, W, D]` tiles."""
        side = self.cell_pixels
        batch, count, channels, height, width = pictures.shape
        cut = pictures.reshape(batch, count, channels, height // side, side, width // side, side)
        shift = (-self.mean / self.scale)[:, None].expand(-1, side**2).flatten()
        return torch.addcmul(shift, cut.permute(0, 1, 3, 5, 2, 4, 6).flatten(4), 1 / self.scale)

    def pictures(self, tiles: Tensor) -> Tensor:
        """The inverse of `tiles`."""
        side = self.cell_pixels
        batch, count, rows, columns, _ = tiles.shape
        cut = tiles.unflatten(4, (-1, side, side)).permute(0, 1, 4, 2, 5, 3, 6)
        whole = cut.reshape(batch, count, -1, rows * side, columns * side)
        return torch.addcmul(self.mean[:, None, None], whole, self.scale)

    def states(
        self, tiles: Tensor, steps: int, from_now: bool = False, marks: Tensor | None = None
    ) -> Tensor:
        """`[B, steps, H, W, hidden]`, from the `[B, 2, H, W, D]` previous and current tiles.

        With `from_now`, the state of the present comes first, which makes one more.
        `marks` is `[B, 8]`, and tells it how each clip was flipped. Where two pictures do not show
        which way a thing will move, flipped clips would otherwise teach it all directions at once.
        """
        embedded = functional.silu(pointwise(tiles, self.embed.weight, self.embed.bias))
        state = self.merge(torch.cat([embedded[:, 0], embedded[:, 1]], dim=3)).flatten(1, 2)
        if marks is not None:
            state = state + functional.pad(marks, (0, state.shape[2] - 8))[:, None].to(state)
        grid = tiles.shape[2:4]
        states, step = [self.read.on_grid(*grid)(state)], self.step.on_grid(*grid)
        for _ in range(steps):
            states.append(step(states[-1]))
        return torch.unflatten(torch.stack(states[not from_now :], dim=1), 2, grid)

    def forward(self, tiles: Tensor, steps: int, marks: Tensor | None = None) -> Tensor:
        """The `[B, steps, H, W, D]` tiles that follow the `[B, 2, H, W, D]` given ones."""
        later: Tensor = self.decode(self.states(tiles, steps, marks=marks))
        return later


def pointwise(features: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear` on `[B, ..., D]`, as a 1x1 convolution. Large ones are faster on AMD's CPUs."""
    planes = features.flatten(1, -2)[:, None].permute(0, 3, 1, 2)
    output = functional.conv2d(planes, weight[..., None, None], bias)
    return output.permute(0, 2, 3, 1).reshape(*features.shape[:-1], len(weight))


class _Block(nn.Module):
    """A gated residual update of each cell, from its own state and its neighbours' messages.

    Messages wrap around the grid with a learned gain, and each edge has a learned bias. So the
    block can learn whether an edge wraps, reflects or lets things in, for a grid of any size.
    """

    def __init__(self, hidden: int, reach: int) -> None:
        super().__init__()
        message, gated, self.reach = hidden // 4, hidden * 3 // 4, reach
        self.send = nn.Linear(hidden, message, bias=False)
        self.receive = nn.Linear((2 * reach + 1) ** 2 * message, 2 * gated)
        self.own = nn.Linear(hidden, 2 * gated, bias=False)
        self.update = nn.Linear(gated, hidden)
        self.edge_bias = nn.Parameter(0.3 * torch.randn(4, 2 * gated))
        self.wrap_gain = nn.Parameter(torch.full((2, message), 0.5))

    def on_grid(self, height: int, width: int) -> Callable[[Tensor], Tensor]:
        """The update of `[B, H * W, hidden]` states. All that depends on the grid is done once.

        The neighbours are gathered by index, so that one matrix product does most of the work.
        """
        device, reach, side = self.edge_bias.device, self.reach, 2 * self.reach + 1
        rows = torch.arange(-reach, height + reach, device=device)[:, None, None]
        columns = torch.arange(-reach, width + reach, device=device)[:, None]
        # The grid gets a border of the cells from its other side, whose messages have a gain.
        bordered = (rows % height * width + columns % width).flatten()
        gain = self.wrap_gain[0].where(rows != rows % height, 1.0)
        gain = (gain * self.wrap_gain[1].where(columns != columns % width, 1.0)).flatten(0, 1)
        places = torch.arange(len(bordered), device=device).view(len(rows), len(columns))
        neighbours = places.unfold(0, side, 1).unfold(1, side, 1).flatten()

        rows, columns = rows[reach:-reach], columns[reach:-reach]
        edges = rows == 0, rows == height - 1, columns == 0, columns == width - 1
        on_edge = torch.cat(torch.broadcast_tensors(*edges), dim=2).flatten(0, 1).to(gain)
        bias = on_edge @ self.edge_bias + self.receive.bias
        weight = torch.cat([self.receive.weight, self.own.weight], dim=1)
        size = self.receive.in_features

        def updated(state: Tensor) -> Tensor:
            sent = self.send(state).index_select(1, bordered) * gain
            received = sent.index_select(1, neighbours).view(-1, len(bias), size)
            inputs = torch.cat([received, state], dim=2)
            gate, value = (pointwise(inputs, weight) + bias).chunk(2, dim=2)
            state = state + self.update(functional.silu(gate.contiguous()) * value)
            # With the state itself normalised, a forecast stays sharp past the trained steps.
            return functional.layer_norm(state, state.shape[2:])

        return updated
