"""TSSA as convolutions and means over one 4-D map."""

import torch
from mmdeploy.core import MODULE_REWRITER
from torch import Tensor, nn

from teabud_mm.deploy.rewriters.weights import FrozenConv
from teabud_mm.models.layers import TSSA

SMALLEST_MEAN = 1e-7  # Float16 holds nothing much smaller.


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.layers.TSSA", backend="rknn")
class NpuTSSA(nn.Module):
    def __init__(self, module: TSSA, cfg: object) -> None:
        super().__init__()
        self.embed = FrozenConv(module.embed.weight[..., None, None])
        self.float16 = _Statistics(module)
        self.project = FrozenConv(-module.project.weight[..., None, None], module.project.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(self.float16(self.embed(x)))


class _Statistics(nn.Module):
    """The NPU divides only in float16, and only whole maps. Sums would overflow; means do not."""

    def __init__(self, module: TSSA) -> None:
        super().__init__()
        in_head = torch.eye(module.heads).repeat_interleave(module.HEAD_CHANNELS, 1)  # N, C
        in_head = in_head.to(module.temperature)
        self.sum_heads = FrozenConv((module.temperature * in_head)[..., None, None])
        self.spread_heads = FrozenConv(in_head.t()[..., None, None])

    def forward(self, features: Tensor) -> Tensor:
        tokens = int(features.shape[2]) * int(features.shape[3])
        energy = features * features
        relative = energy / (_mean(energy) + SMALLEST_MEAN)
        membership = self.spread_heads(self.sum_heads(relative * (1 / tokens)).softmax(1))
        # 1 + moment is a quotient of two means, so one division does for two.
        mass = _mean(membership) + SMALLEST_MEAN
        return features * membership * mass / (mass + _mean(membership * energy))


def _mean(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)
