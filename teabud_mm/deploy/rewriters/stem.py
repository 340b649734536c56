"""The 16-channel stem with two columns in each cell, so that it fills the NPU's 32 channels."""

import torch
from mmdeploy.core import MODULE_REWRITER
from torch import Tensor, nn
from torch.nn.functional import pad

from teabud_mm.deploy.rewriters.weights import FrozenConv, unpack
from teabud_mm.models.backbone import STAGES, YOLO11Backbone
from teabud_mm.models.layers import Conv

NPU_CHANNELS = 32


def _halves(layer: nn.Module) -> bool:
    return isinstance(layer, Conv) and (layer.kernel_size, layer.stride) == ((3, 3), (2, 2))


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.backbone.YOLO11Backbone", backend="rknn")
class FoldedStemBackbone(nn.Module):
    """The strided convolution after the stem reads the folded map as it is."""

    def __init__(self, module: YOLO11Backbone, cfg: object) -> None:
        super().__init__()
        self.out_indices = module.out_indices
        self.stem: nn.Module = module.stem
        self.stages = nn.ModuleDict(dict(module.stages.items()))
        down, *rest = self.stages[STAGES[0]].children()
        if not (_halves(module.stem) and _halves(down)) or 0 in self.out_indices:
            return
        weight, bias, activation = unpack(module.stem)
        if 2 * len(weight) > NPU_CHANNELS:
            return
        even_and_odd = torch.cat([pad(weight, (0, 2)), pad(weight, (2, 0))])
        self.stem = FrozenConv(
            even_and_odd, bias.repeat(2), activation, (1, 0, 1, 0), stride=(2, 4)
        )

        weight, bias, activation = unpack(down)
        # Columns 2x - 1, 2x and 2x + 1 are the odd half of cell x - 1, and both halves of cell x.
        folded = torch.cat([pad(weight[..., 1:2], (1, 0)), weight[..., ::2]], 1)
        down = FrozenConv(folded, bias, activation, (1, 0, 1, 0), stride=(2, 1))
        self.stages[STAGES[0]] = nn.Sequential(down, *rest)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return YOLO11Backbone.forward(self, images)  # type: ignore[arg-type]
