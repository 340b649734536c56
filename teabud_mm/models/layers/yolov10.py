"""The blocks that YOLOv10 adds to YOLOv8."""

from torch import Tensor, nn

from teabud_mm.models.layers.conv import Conv, depthwise
from teabud_mm.models.layers.csp import CSPShell
from teabud_mm.registry import MODELS


@MODELS.register_module()
class SCDown(nn.Sequential):
    """Change the width with a 1x1 convolution, and then halve the map with a depthwise one."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(
            Conv(in_channels, out_channels),
            Conv(out_channels, out_channels, 3, 2, groups=out_channels, activation=None),
        )


class LargeKernel(nn.Module):
    """A 7x7 and a 3x3 depthwise convolution, summed. The papers count them fused into one."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.large = depthwise(channels, 7, activation=None)
        self.small = depthwise(channels, 3, activation=None)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.silu(self.large(x) + self.small(x))


class CIB(nn.Module):
    """The compact inverted block: depthwise and 1x1 convolutions in turn, on a residual branch."""

    def __init__(self, channels: int, large_kernel: bool) -> None:
        super().__init__()
        wide = 2 * channels
        self.branch = nn.Sequential(
            depthwise(channels, 3),
            Conv(channels, wide),
            LargeKernel(wide) if large_kernel else depthwise(wide, 3),
            Conv(wide, channels),
            depthwise(channels, 3),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


@MODELS.register_module()
class C2fCIB(CSPShell):
    def __init__(
        self, in_channels: int, out_channels: int, num_units: int = 1, large_kernel: bool = False
    ) -> None:
        super().__init__(
            in_channels, out_channels, 0.5, num_units, lambda width: CIB(width, large_kernel)
        )
