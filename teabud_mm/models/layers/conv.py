"""Convolution, batch norm and activation: the brick of every block."""

from mmcv.cnn import ConvModule
from torch import nn

from teabud_mm.registry import MODELS

BATCH_NORM = dict(type="BN", eps=0.001, momentum=0.03)


@MODELS.register_module()
class Conv(ConvModule):
    """A ``ConvModule`` with YOLO's padding and batch norm, and PyTorch's initial weights.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        activation: The name of a registered activation, or None for no activation.

    Example:
        >>> Conv(3, 16, 3, stride=2)(torch.zeros(2, 3, 8, 8)).shape
        torch.Size([2, 16, 4, 4])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        groups: int = 1,
        activation: str | None = "SiLU",
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride=stride,
            padding=(kernel_size - 1) // 2,
            groups=groups,
            norm_cfg=BATCH_NORM,
            act_cfg=dict(type=activation) if activation else None,
        )

    def init_weights(self) -> None:
        """Keep the weights as built. ``ConvModule`` would redraw them Kaiming-normal."""


def build_down(config: dict | None, in_channels: int, out_channels: int) -> nn.Module:
    """The layer that halves a map: a strided 3x3 convolution, unless ``config`` names another."""
    if config:
        return MODELS.build(dict(config, in_channels=in_channels, out_channels=out_channels))
    return Conv(in_channels, out_channels, 3, stride=2)


def build_gate(config: dict | None, channels: int) -> nn.Module:
    return MODELS.build(dict(config, channels=channels)) if config else nn.Identity()


def depthwise(channels: int, kernel_size: int, activation: str | None = "SiLU") -> Conv:
    return Conv(channels, channels, kernel_size, groups=channels, activation=activation)
