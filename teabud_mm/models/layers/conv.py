"""Convolution, batch norm and activation: the brick of every block."""

from mmcv.cnn import ConvModule

from teabud_mm.registry import MODELS

BATCH_NORM = dict(type="BN", eps=0.001, momentum=0.03)


@MODELS.register_module()
class Conv(ConvModule):
    """A ``ConvModule`` with YOLO's padding and batch norm, and PyTorch's initial weights."""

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
            padding=kernel_size // 2,
            groups=groups,
            norm_cfg=BATCH_NORM,
            act_cfg=dict(type=activation) if activation else None,
        )

    def init_weights(self) -> None:
        """Keep the weights as built. ``ConvModule`` would redraw them Kaiming-normal."""


def depthwise(channels: int, kernel_size: int, activation: str | None = "SiLU") -> Conv:
    return Conv(channels, channels, kernel_size, groups=channels, activation=activation)
