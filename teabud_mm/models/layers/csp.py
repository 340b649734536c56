"""YOLO11's and YOLOv8's convolutional blocks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from teabud_mm.models.layers.conv import Conv, build_gate
from teabud_mm.registry import MODELS


class Bottleneck(nn.Module):
    """Two 3x3 convolutions on a residual branch.

    An ``attention`` gate sits inside the branch: CSA starts near 1/8, and would otherwise
    shrink the shortcut.
    """

    def __init__(self, channels: int, hidden_channels: int, attention: dict | None = None) -> None:
        super().__init__()
        self.first = Conv(channels, hidden_channels, 3)
        self.second = Conv(hidden_channels, channels, 3)
        self.attention = build_gate(attention, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.attention(self.second(self.first(x)))


@MODELS.register_module()
class Residual(nn.Sequential):
    """Bottlenecks in a row, without the splits and joins that cost an NPU memory traffic.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        num_units: How many bottlenecks there are.

    Example:
        >>> Residual(16, 32)(torch.zeros(2, 16, 8, 8)).shape
        torch.Size([2, 32, 8, 8])
    """

    def __init__(self, in_channels: int, out_channels: int, num_units: int = 1) -> None:
        entry = [Conv(in_channels, out_channels)] if in_channels != out_channels else []
        units = (Bottleneck(out_channels, out_channels) for _ in range(num_units))
        super().__init__(*entry, *units)


class C3k(nn.Module):
    """Two units on half of the width, joined with a projection that bypasses them."""

    def __init__(self, channels: int, make_unit: Callable[[int], nn.Module] | None = None) -> None:
        super().__init__()
        half = channels // 2
        make_unit = make_unit or (lambda width: Bottleneck(width, width))
        self.entry = Conv(channels, half)
        self.bypass = Conv(channels, half)
        self.units = nn.Sequential(make_unit(half), make_unit(half))
        self.merge = Conv(2 * half, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.units(self.entry(x)), self.bypass(x)], 1))


class CSPShell(nn.Module):
    """Split in two, run one half through a chain of units, and merge every stage of it."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        expand_ratio: float,
        num_units: int,
        make_unit: Callable[[int], nn.Module],
    ) -> None:
        super().__init__()
        width = int(out_channels * expand_ratio)
        self.entry = Conv(in_channels, 2 * width)
        self.units = nn.ModuleList(make_unit(width) for _ in range(num_units))
        self.merge = Conv((2 + num_units) * width, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        stages = list(self.entry(x).chunk(2, 1))
        for unit in self.units:
            stages.append(unit(stages[-1]))
        return self.merge(torch.cat(stages, 1))


@MODELS.register_module()
class C3k2(CSPShell):
    """YOLO11's main block. With CSA as ``attention`` it is TSF-Net's CSA_C3k2 (2.2, Figure 5).

    Args:
        deep: Each unit is a C3k instead of one bottleneck.
        attention: Config of a gate for each bottleneck. It is given ``channels``.

    Example:
        >>> C3k2(16, 32, attention=dict(type="teabud_mm.CSA"))(torch.zeros(2, 16, 8, 8)).shape
        torch.Size([2, 32, 8, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        expand_ratio: float = 0.5,
        num_units: int = 1,
        deep: bool = False,
        attention: dict | None = None,
    ) -> None:
        def make_unit(width: int) -> nn.Module:
            if deep:
                return C3k(width, lambda half: Bottleneck(half, half, attention))
            return Bottleneck(width, width // 2, attention)

        super().__init__(in_channels, out_channels, expand_ratio, num_units, make_unit)


@MODELS.register_module()
class C2f(CSPShell):
    """YOLOv8's main block.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        shortcut: Whether each unit adds its input. YOLOv8's neck leaves that out.

    Example:
        >>> C2f(16, 32)(torch.zeros(2, 16, 8, 8)).shape
        torch.Size([2, 32, 8, 8])
    """

    def __init__(
        self, in_channels: int, out_channels: int, num_units: int = 1, shortcut: bool = True
    ) -> None:
        def make_unit(width: int) -> nn.Module:
            if shortcut:
                return Bottleneck(width, width)
            return nn.Sequential(Conv(width, width, 3), Conv(width, width, 3))

        super().__init__(in_channels, out_channels, 0.5, num_units, make_unit)


@MODELS.register_module()
class SPPF(nn.Module):
    """Spatial pyramid pooling by three chained 5x5 max-pools.

    Args:
        channels: The width of the input and of the output.
        attention: The config of a gate before the pools, as in PC-YOLO11n.

    Example:
        >>> SPPF(16)(torch.zeros(2, 16, 8, 8)).shape
        torch.Size([2, 16, 8, 8])
    """

    def __init__(self, channels: int, attention: dict | None = None) -> None:
        super().__init__()
        self.entry = Conv(channels, channels // 2)
        self.attention = build_gate(attention, channels // 2)
        self.pool = nn.MaxPool2d(5, stride=1, padding=2)
        self.merge = Conv(4 * (channels // 2), channels)

    def forward(self, x: Tensor) -> Tensor:
        stages = [self.attention(self.entry(x))]
        for _ in range(3):
            stages.append(self.pool(stages[-1]))
        return self.merge(torch.cat(stages, 1))
