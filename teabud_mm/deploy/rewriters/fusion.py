"""A neck node's learned shares, folded into the convolution that follows them."""

import copy

import torch
from mmdeploy.core import MODULE_REWRITER
from torch import Tensor, nn

from teabud_mm.deploy.rewriters.weights import FrozenConv, unpack
from teabud_mm.models.layers import BConcat, Concat, WeightedSum
from teabud_mm.models.necks.graph import Node


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.necks.graph.Node")
class FoldedNode(nn.Module):
    """A weighted sum before a 1x1 convolution is a wider convolution of the concatenation."""

    def __init__(self, module: Node, cfg: object) -> None:
        super().__init__()
        self.resample, self.fusion, self.block = module.resample, module.fusion, module.block
        if isinstance(self.fusion, BConcat | WeightedSum) and hasattr(self.block, "entry"):
            weight, bias, activation = unpack(self.block.entry)
            widths = self.fusion.in_channels
            summed = isinstance(self.fusion, WeightedSum)
            parts = [weight] * len(widths) if summed else weight.split(widths, 1)
            scaled = [share * part for share, part in zip(self.fusion.shares(), parts, strict=True)]
            self.fusion, self.block = Concat(widths), copy.deepcopy(self.block)
            self.block.entry = FrozenConv(torch.cat(scaled, 1), bias, activation)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return Node.forward(self, maps)  # type: ignore[arg-type]
