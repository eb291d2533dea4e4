"""torchvision's ResNet18 on two frames, giving costs for NAP or action logits for the baseline.

Both share one stem. Its strides take each 8x8 cell to one feature vector, where the stock strides
would leave four, and its padding wraps from bottom to top, as the boxes do.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import ResNet, resnet18

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.policies import action_count
from wayfox.solvers.moves import Moves


@rebuildable
class ResNetCosts(nn.Module):
    """ResNet18 up to `layer2`, at one feature vector a cell, and a 1x1 convolution to T costs.

    Args:
        horizon: T, the number of steps to give costs for.
        channels: C, the channels of one picture.
    """

    def __init__(self, horizon: int, channels: int = 3) -> None:
        super().__init__()
        resnet = _resnet18(channels)
        for name in ("layer2.0.conv1", "layer2.0.downsample.0"):
            resnet.get_submodule(name).stride = (1, 1)
        stem = (resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
        self.body = nn.Sequential(*stem, resnet.layer1, resnet.layer2)
        self.head = nn.Conv2d(128, horizon, kernel_size=1)

    def forward(self, frames: Tensor) -> Tensor:
        """`[B, 2C, 8H, 8W]` frames in [0, 1] to `[B, T, H, W]` costs."""
        features = self.body(frames.contiguous(memory_format=torch.channels_last))
        return functional.softplus(self.head(features))


@rebuildable
class ResNetActions(nn.Module):
    """The whole ResNet18, with one output for each action.

    Args:
        layer2_stride: 2 as in the stock network, or 1 to keep one feature vector a cell longer.
        moves: 4, 8 or offsets. Waiting is one more action.
        channels: C, the channels of one picture.
    """

    def __init__(self, layer2_stride: int = 2, moves: Moves = 4, channels: int = 3) -> None:
        super().__init__()
        if layer2_stride not in (1, 2):
            raise ValueError(f"layer2_stride must be 1 or 2, got {layer2_stride!r}")
        self.resnet = _resnet18(channels, action_count(moves))
        for name in ("layer2.0.conv1", "layer2.0.downsample.0"):
            self.resnet.get_submodule(name).stride = (layer2_stride, layer2_stride)

    def forward(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, moves + 1]` logits. As published, it reads the `[B, 2C, 8H, 8W]` frames alone."""
        logits: Tensor = self.resnet(frames.contiguous(memory_format=torch.channels_last))
        return logits


class _WrappingConv(nn.Module):
    """A bias-free convolution, padded circularly above and below and with zeros at the sides."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.stride = conv.weight, conv.stride
        self.rows, self.columns = map(int, conv.padding)

    def forward(self, x: Tensor) -> Tensor:
        wrapped = torch.cat([x[:, :, -self.rows :], x, x[:, :, : self.rows]], dim=2)
        return functional.conv2d(wrapped, self.weight, None, self.stride, (0, self.columns))


class _SkippingConv(nn.Module):
    """A bias-free, zero-padded 3x3 convolution that skips the taps on padding above and below.

    The result is the same. On the maps of one or two rows that a small grid leaves, each row is one
    matrix product, which takes about half the time.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.stride = conv.weight, conv.stride

    def forward(self, x: Tensor) -> Tensor:
        if (height := x.shape[2]) > 2:
            return functional.conv2d(x, self.weight, None, self.stride, padding=1)
        padded = functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1))
        windows = padded.unfold(2, 3, self.stride[1]).permute(0, 2, 1, 4, 3).flatten(2)
        taps = self.weight.permute(0, 2, 3, 1)  # As it lies in memory, and so will its gradient.
        by_row = (taps[:, 1 - row : 1 - row + height] for row in range(0, height, self.stride[0]))
        rows = [functional.linear(windows, each.flatten(1)) for each in by_row]
        return torch.stack(rows, dim=1).permute(0, 3, 1, 2)


def _resnet18(channels: int, actions: int = 5) -> ResNet:
    resnet = resnet18(num_classes=actions, zero_init_residual=True)
    stem = nn.Conv2d(2 * channels, 64, 7, stride=(2, CELL_PIXELS), padding=(3, 0), bias=False)
    resnet.conv1 = _WrappingConv(stem)
    resnet.maxpool = nn.MaxPool2d((CELL_PIXELS // 2, 1))
    for name, conv in list(resnet.named_modules()):
        if isinstance(conv, nn.Conv2d) and conv.kernel_size == (3, 3):
            early = name.startswith(("layer1", "layer2"))
            resnet.set_submodule(name, _WrappingConv(conv) if early else _SkippingConv(conv))
    return resnet.to(memory_format=torch.channels_last)
