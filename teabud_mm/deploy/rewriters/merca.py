"""MERCA's four branches as one, with pooling and resizing as matrix products.

ONNX has no adaptive pooling, and mmdeploy's substitute pools other cells unless the grid divides
the map. The NPU resizes by whole factors only.
"""

from collections.abc import Sequence

import torch
from mmdeploy.core import MODULE_REWRITER
from torch import Tensor, nn

from teabud_mm.deploy.rewriters.weights import FrozenConv, constant, unpack
from teabud_mm.models.layers import MERCAUnit
from teabud_mm.models.layers.merca import GRID_SIZES


def pooling_matrix(length: int) -> Tensor:
    """Grid cells, pixels: the means that adaptive pooling takes, one grid below the other."""
    grid, cell = _cells()
    pixel = torch.arange(length)
    inside = ((pixel + 1) * grid > cell * length) & (pixel * grid < (cell + 1) * length)
    return inside.float() / inside.float().sum(1, keepdim=True)


def resizing_matrix(length: int) -> Tensor:
    """Pixels, grid cells: bilinear weights with aligned corners, one grid beside the other."""
    grid, cell = _cells()
    pixel = torch.arange(length).float()
    position = pixel * (grid - 1) / pixel[-1].clamp(min=1)
    return (1 - (position - cell).abs()).relu().t()


def _cells() -> Sequence[Tensor]:
    cells = [(size, index) for size in GRID_SIZES for index in range(size)]
    return torch.tensor(cells).split(1, 1)


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.layers.MERCAUnit")
class MergedMERCAUnit(nn.Module):
    """The grids lie along the diagonal of one small map, and each channel keeps its own grid."""

    own_grid: Tensor

    def __init__(self, module: MERCAUnit, cfg: object) -> None:
        super().__init__()
        self.local, self.merge = module.local, module.merge

        def stacked(name: str) -> tuple[list[Tensor], Tensor, nn.Module | None]:
            parts = [unpack(getattr(branch, name)) for branch in module.branches]
            return [part[0] for part in parts], torch.cat([part[1] for part in parts]), parts[0][2]

        weights, bias, activation = stacked("reduce")
        self.reduce = FrozenConv(torch.cat(weights), bias, activation)
        weights, bias, activation = stacked("mix")
        self.mix = FrozenConv(torch.cat(weights), bias, activation, groups=len(bias))
        weights, bias, activation = stacked("edge")
        self.edge = FrozenConv(
            torch.block_diag(*(x[..., 0, 0] for x in weights))[..., None, None], bias, activation
        )
        high_pass = bias.new_full((len(bias), 1, 3, 3), -1 / 9)
        high_pass[..., 1, 1] += 1
        self.high_pass = FrozenConv(high_pass, groups=len(bias))

        member = torch.block_diag(*(bias.new_ones(1, size) for size in GRID_SIZES))
        member = member.repeat_interleave(len(bias) // len(GRID_SIZES), 0)
        self.register_buffer("own_grid", (member[:, :, None] * member[:, None])[None])

    def forward(self, x: Tensor) -> Tensor:
        grids = self.mix(self.reduce(self.pool(x)) * self.own_grid) * self.own_grid
        context = self.resize(grids, x.shape[2], x.shape[3])
        refined = context + self.edge(self.high_pass(context))
        return self.merge(torch.cat([self.local(x), refined], 1))

    def pool(self, x: Tensor) -> Tensor:
        return pooling_matrix(x.shape[2]).to(x) @ (x @ pooling_matrix(x.shape[3]).to(x).t())

    def resize(self, grids: Tensor, height: int, width: int) -> Tensor:
        return (resizing_matrix(height).to(grids) @ grids) @ resizing_matrix(width).to(grids).t()


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.layers.MERCAUnit", backend="rknn")
class NpuMERCAUnit(MergedMERCAUnit):
    """Each product is a convolution, with its axis turned into the channels.

    Of the turns that bring an axis there, only (0, 3, 2, 1) stays on the NPU for a large map.
    """

    def __init__(self, module: MERCAUnit, cfg: object) -> None:
        super().__init__(module, cfg)
        # One full 3x3 convolution costs what the depthwise one alone does.
        weight, bias, activation = unpack(self.edge)
        self.edge = FrozenConv(weight * self.high_pass.weight[:1], bias, activation)
        self.high_pass = nn.Identity()  # type: ignore[assignment]

    def pool(self, x: Tensor) -> Tensor:
        height, width = map(int, x.shape[2:])
        x = _over_channels(pooling_matrix(width), x.permute(0, 3, 2, 1))  # B, columns, H, C
        x = _over_channels(pooling_matrix(height), x.transpose(1, 2))  # B, rows, columns, C
        return x.permute(0, 3, 1, 2)

    def resize(self, grids: Tensor, height: int, width: int) -> Tensor:
        x = _over_channels(resizing_matrix(int(height)), grids.permute(0, 2, 3, 1))
        x = _over_channels(resizing_matrix(int(width)), x.transpose(1, 2))  # B, W, H, C
        return x.permute(0, 3, 2, 1)


def _over_channels(matrix: Tensor, x: Tensor) -> Tensor:
    return nn.functional.conv2d(x, constant(matrix[..., None, None].to(x)))
