"""The Multi-scale Edge-Refinement Context Aggregator: YOLO-LMTB, section 2.2.1."""

import torch
from torch import Tensor, nn

from teabud_mm.models.layers.conv import Conv, build_gate, depthwise
from teabud_mm.models.layers.csp import C3k, CSPShell
from teabud_mm.registry import MODELS

GRID_SIZES = (3, 6, 9, 12)


class ContextBranch(nn.Module):
    """Context pooled on one grid (Eq. 1), resized to the map and edge-refined (Eq. 2)."""

    def __init__(self, in_channels: int, out_channels: int, grid_size: int) -> None:
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(grid_size)
        self.reduce = Conv(in_channels, out_channels)
        self.mix = depthwise(out_channels, 3)
        # The padding is a layer of its own. With the pool's padding, torch before mid-2026 gives
        # wrong gradients on channels-last CUDA maps (pytorch/pytorch#188344).
        self.blur = nn.Sequential(nn.ZeroPad2d(1), nn.AvgPool2d(3, stride=1))
        self.edge = Conv(out_channels, out_channels, activation="Sigmoid")

    def forward(self, x: Tensor) -> Tensor:
        grid = self.mix(self.reduce(self.pool(x)))
        context = nn.functional.interpolate(grid, x.shape[2:], mode="bilinear", align_corners=True)
        return context + self.edge(context - self.blur(context))


@MODELS.register_module()
class MERCAUnit(nn.Module):
    """A local 3x3 convolution, concatenated with four scales of context (Eqs. 3 and 4)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        branch_channels = channels // len(GRID_SIZES)
        self.local = Conv(channels, channels, 3)
        self.branches = nn.ModuleList(
            ContextBranch(channels, branch_channels, size) for size in GRID_SIZES
        )
        self.merge = Conv(channels + branch_channels * len(GRID_SIZES), channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.local(x), *(branch(x) for branch in self.branches)], 1))


@MODELS.register_module()
class MERCA(CSPShell):
    """A C3k2 with a MERCA unit in place of every bottleneck (Figure 3).

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        expand_ratio: The width of the units, as a share of the output's.
        deep: Each unit is a C3k of two MERCA units.
        attention: The config of a gate after each MERCA unit. It is given ``channels``.

    Example:
        >>> MERCA(16, 32)(torch.zeros(2, 16, 8, 8)).shape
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
        def gated(width: int) -> nn.Module:
            unit = MERCAUnit(width)
            return nn.Sequential(unit, build_gate(attention, width)) if attention else unit

        def make_unit(width: int) -> nn.Module:
            return C3k(width, gated) if deep else gated(width)

        super().__init__(in_channels, out_channels, expand_ratio, num_units, make_unit)
