"""A2C2f: TSF-Net, section 2.3 and Figure 7."""

import torch
from torch import Tensor, nn

from teabud_mm.models.layers.conv import Conv
from teabud_mm.models.layers.csp import C3k
from teabud_mm.models.layers.psa import SelfAttention, TransformerBlock
from teabud_mm.registry import MODELS


class AreaAttention(SelfAttention):
    """Attention within ``areas`` horizontal bands of the map."""

    def __init__(self, channels: int, areas: int) -> None:
        super().__init__(channels, head_channels=32, kernel_size=7, areas=areas)


class ABlock(TransformerBlock):
    def __init__(self, channels: int, areas: int) -> None:
        super().__init__(channels, AreaAttention(channels, areas))
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.normal_(module.weight, std=0.02)


@MODELS.register_module()
class A2C2f(nn.Module):
    """A chain of ABlock pairs at half width, with every stage merged.

    ``areas`` must divide the map's cell count. For input sides that are multiples of 32,
    4 always does at stride 16, and 1 at stride 32. With None, as in YOLO12's neck, a C3k
    stands for each pair.
    """

    def __init__(
        self, in_channels: int, out_channels: int, areas: int | None = 1, num_units: int = 2
    ) -> None:
        super().__init__()
        width = out_channels // 2
        self.entry = Conv(in_channels, width)
        self.units = nn.ModuleList(
            nn.Sequential(ABlock(width, areas), ABlock(width, areas)) if areas else C3k(width)
            for _ in range(num_units)
        )
        self.merge = Conv((1 + num_units) * width, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        stages = [self.entry(x)]
        for unit in self.units:
            stages.append(unit(stages[-1]))
        return self.merge(torch.cat(stages, 1))
