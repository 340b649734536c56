"""CSA's reductions as chains of small pools, and its 7x7 convolution as a banded matrix."""

import torch
from mmdeploy.core import MODULE_REWRITER
from torch import Tensor, nn

from teabud_mm.deploy.rewriters.weights import constant
from teabud_mm.models.layers import CA, CoordinateGate, SpatialGate

MAX_POOL = 7


def pooled_max(x: Tensor, axis: int) -> Tensor:
    """The maximum along axis 2 or 3. Windows may overlap, so that they end where the axis does."""
    while (length := int(x.shape[axis])) > 1:
        step = max(s for s in range(2, MAX_POOL + 1) if s <= length and s + length % s <= MAX_POOL)
        x = nn.functional.max_pool2d(x, _along(axis, step + length % step), _along(axis, step))
    return x


def pooled_mean(x: Tensor, axis: int) -> Tensor:
    while (length := int(x.shape[axis])) > 1:
        step = next((s for s in range(MAX_POOL, 1, -1) if length % s == 0), length)
        x = nn.functional.avg_pool2d(x, _along(axis, step))
    return x


def _along(axis: int, size: int) -> tuple[int, int]:
    return (size, 1) if axis == 2 else (1, size)


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.layers.SpatialGate", backend="rknn")
class NpuSpatialGate(nn.Module):
    """Works with columns as channels. There, channels can be pooled and the convolution is wide."""

    def __init__(self, module: SpatialGate, cfg: object) -> None:
        super().__init__()
        self.conv = module.conv

    def forward(self, x: Tensor) -> Tensor:
        turned = x.permute(0, 3, 2, 1)  # B, W, H, C
        summary = torch.cat([pooled_mean(turned, 3), pooled_max(turned, 3)], 1)  # B, 2W, H, 1
        banded = constant(self._banded(int(x.shape[3])))
        gate = nn.functional.conv2d(summary, banded, padding=(self.conv.kernel_size[0] // 2, 0))
        return x * gate.sigmoid().permute(0, 3, 2, 1)

    def _banded(self, width: int) -> Tensor:
        kernel = self.conv.weight[0]  # 2, rows, columns
        column = torch.arange(width, device=kernel.device)
        tap = column - column[:, None] + kernel.shape[2] // 2  # W out, W in
        within = tap.clamp(0, kernel.shape[2] - 1)
        banded = kernel[:, :, within] * (tap == within)  # 2, rows, W out, W in
        return banded.permute(2, 0, 3, 1).flatten(1, 2)[..., None]


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.layers.CoordinateGate", backend="rknn")
class NpuCoordinateGate(nn.Module):
    def __init__(self, module: CoordinateGate, cfg: object) -> None:
        super().__init__()
        self.squeeze = module.squeeze
        self.pool = pooled_mean if isinstance(module, CA) else pooled_max
        self.row_gate, self.column_gate = module.row_gate, module.column_gate

    def forward(self, x: Tensor) -> Tensor:
        rows = self.row_gate(self.squeeze(self.pool(x, 3))).sigmoid()
        columns = self.column_gate(self.squeeze(self.pool(x, 2))).sigmoid()
        return x * rows * columns
