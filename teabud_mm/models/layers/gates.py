"""Coordinate spatial attention: TSF-Net, section 2.2; and the two gates of its Table 9."""

import torch
from mmcv.cnn import build_norm_layer
from torch import Tensor, nn

from teabud_mm.models.layers.conv import BATCH_NORM
from teabud_mm.registry import MODELS


class SpatialGate(nn.Module):
    """Weigh each position by a 7x7 convolution of its channel mean and maximum (Eqs. 1, 2)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        summary = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)
        return x * self.conv(summary).sigmoid()


class CoordinateGate(nn.Module):
    """Weigh each row and each column of a channel, from their maxima (Eqs. 3 to 8)."""

    pool = staticmethod(torch.amax)

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, channels // 32)
        self.squeeze = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), build_norm_layer(BATCH_NORM, hidden)[1], nn.Hardswish()
        )
        self.row_gate = nn.Conv2d(hidden, channels, 1)
        self.column_gate = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        strip = torch.cat([self.pool(x, 3), self.pool(x, 2)], 2).unsqueeze(3)  # B, C, H + W, 1
        rows, columns = self.squeeze(strip).split(list(x.shape[2:]), 2)
        column_weights = self.column_gate(columns).sigmoid().transpose(2, 3)
        return x * self.row_gate(rows).sigmoid() * column_weights


@MODELS.register_module()
class CSA(nn.Module):
    """The spatial gate, then the coordinate gate on its output (Figure 3).

    Args:
        channels: The width of the input and of the output.

    Example:
        >>> CSA(16)(torch.zeros(2, 16, 8, 8)).shape
        torch.Size([2, 16, 8, 8])
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.spatial = SpatialGate()
        self.coordinate = CoordinateGate(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.coordinate(self.spatial(x))


@MODELS.register_module()
class CA(CoordinateGate):
    """Coordinate attention as first published: the coordinate gate alone, from means."""

    pool = staticmethod(torch.mean)  # type: ignore[assignment]


@MODELS.register_module()
class CBAM(nn.Module):
    """A gate on the channels' means, then the spatial gate. This form gives Table 9's count.

    Args:
        channels: The width of the input and of the output.

    Example:
        >>> CBAM(16)(torch.zeros(2, 16, 8, 8)).shape
        torch.Size([2, 16, 8, 8])
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel_gate = nn.Conv2d(channels, channels, 1)
        self.spatial = SpatialGate()

    def forward(self, x: Tensor) -> Tensor:
        return self.spatial(x * self.channel_gate(x.mean((2, 3), keepdim=True)).sigmoid())
