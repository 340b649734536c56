"""The network part of the head."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from mmyolo.models.dense_heads import YOLOv8HeadModule
from torch import Tensor, nn

from teabud_mm.errors import ConfigError
from teabud_mm.models.layers.conv import Conv, depthwise
from teabud_mm.registry import MODELS


@MODELS.register_module()
class YOLO11HeadModule(YOLOv8HeadModule):
    """A box branch and a class branch for each level, under YOLOv8's contract.

    Args:
        class_branch: ``depthwise`` as in YOLO11 and YOLO-LMTB, or ``dense`` as in TSF-Net.
        kernel_sizes: Of the hidden convolutions in each branch. There may be none.
        start_small: A fresh cell predicts a box 3 cells wide instead of 15, so that it overlaps
            a small object enough to learn from it.
    """

    def __init__(
        self,
        class_branch: Literal["depthwise", "dense"] = "depthwise",
        kernel_sizes: Sequence[int] = (3, 3),
        start_small: bool = False,
        **kwargs: Any,
    ) -> None:
        if class_branch not in ("depthwise", "dense"):
            raise ConfigError(f"class_branch is 'depthwise' or 'dense', not {class_branch!r}")
        self.class_branch = class_branch
        self.kernel_sizes = kernel_sizes
        self.start_small = start_small
        super().__init__(**kwargs)

    def _init_layers(self) -> None:
        finest = self.in_channels[0]
        box_width = max(16, finest // 4, 4 * self.reg_max)
        class_width = max(finest, min(self.num_classes, 100))
        separable = self.class_branch == "depthwise"
        self.reg_preds = nn.ModuleList(
            self._branch(width, box_width, 4 * self.reg_max, separable=False)
            for width in self.in_channels
        )
        self.cls_preds = nn.ModuleList(
            self._branch(width, class_width, self.num_classes, separable)
            for width in self.in_channels
        )
        self.register_buffer("proj", torch.arange(float(self.reg_max)), persistent=False)

    def raw_outputs(self, maps: Sequence[Tensor]) -> dict[str, Tensor]:
        """Return the box logits and the scores of each level, by their names in a bundle.

        They are separate tensors, because in one int8 tensor the scores would round to 0.
        """
        outputs = {}
        for level, stride in enumerate(self.featmap_strides):
            outputs[f"boxes_{stride}"] = self.reg_preds[level](maps[level])
            outputs[f"scores_{stride}"] = self.cls_preds[level](maps[level]).sigmoid()
        return outputs

    def init_weights(self) -> None:
        super().init_weights()
        if self.start_small:
            # Only a branch's last convolution has a bias.
            for layer in self.reg_preds.modules():
                if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                    layer.bias.data -= self.proj.repeat(4) / 2

    def _branch(self, channels: int, width: int, out_channels: int, separable: bool) -> nn.Module:
        layers: list[nn.Module] = []
        for size in self.kernel_sizes:
            if separable:
                layers.append(nn.Sequential(depthwise(channels, size), Conv(channels, width)))
            else:
                layers.append(Conv(channels, width, size))
            channels = width
        return nn.Sequential(*layers, nn.Conv2d(channels, out_channels, 1))
