"""Ways to join feature maps of one size. Each takes its inputs' widths and states its own."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from teabud_mm.errors import ConfigError
from teabud_mm.registry import MODELS

EPSILON = 1e-4


@MODELS.register_module()
class Concat(nn.Module):
    def __init__(self, in_channels: Sequence[int]) -> None:
        super().__init__()
        self.in_channels, self.out_channels = list(in_channels), sum(in_channels)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return torch.cat(maps, 1) if len(maps) > 1 else maps[0]


@MODELS.register_module()
class BConcat(Concat):
    """B_Concat: concatenation with a learned, unclamped share for each input (TSF-Net, 2.1)."""

    def __init__(self, in_channels: Sequence[int]) -> None:
        super().__init__(in_channels)
        self.weight = nn.Parameter(torch.ones(len(in_channels)))

    def shares(self) -> Tensor:
        return self.weight / (self.weight.sum() + EPSILON)

    def forward(self, maps: list[Tensor]) -> Tensor:
        shares = self.shares()
        return super().forward([shares[index] * x for index, x in enumerate(maps)])


@MODELS.register_module()
class WeightedSum(nn.Module):
    """BiFPN's fast normalised fusion (YOLO-LMTB, 2.2.3)."""

    def __init__(self, in_channels: Sequence[int]) -> None:
        super().__init__()
        if len(set(in_channels)) != 1:
            raise ConfigError(f"a weighted sum needs inputs of one width, not {list(in_channels)}")
        self.in_channels, self.out_channels = list(in_channels), in_channels[0]
        self.weight = nn.Parameter(torch.ones(len(in_channels)))

    def shares(self) -> Tensor:
        weight = self.weight.relu()
        return weight / (weight.sum() + EPSILON)

    def forward(self, maps: list[Tensor]) -> Tensor:
        shares = self.shares()
        total = shares[0] * maps[0]
        for index in range(1, len(maps)):
            total = total + shares[index] * maps[index]
        return total
