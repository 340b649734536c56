"""Softmax attention, in C2PSA and A2C2f, as two matrix products."""

import torch
from mmdeploy.core import MODULE_REWRITER
from torch import Tensor, nn

from teabud_mm.deploy.rewriters.weights import FrozenConv, unpack
from teabud_mm.models.layers.psa import SelfAttention


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.layers.psa.SelfAttention")
class ExportedAttention(nn.Module):
    """Query, key and value each get a convolution, and no tensor has five axes."""

    def __init__(self, module: SelfAttention, cfg: object) -> None:
        super().__init__()
        self.heads, self.areas, self.scale = module.heads, module.areas, module.KEY_CHANNELS**-0.5
        self.widths = module.qkv_split
        weights, biases = (
            [x.flatten(0, 1) for x in whole.unflatten(0, (self.heads, -1)).split(self.widths, 1)]
            for whole in unpack(module.qkv)[:2]
        )
        self.query, self.key, self.value = map(FrozenConv, weights, biases)
        self.position, self.project = module.position, module.project

    def forward(self, x: Tensor) -> Tensor:
        maps = self.query(x), self.key(x), self.value(x)
        query, key, value = map(self._runs, maps, self.widths)
        # Toolkit 2.5.0 crashes if the query is scaled instead, as torch's own export has it.
        weights = (query.transpose(1, 2) @ key * self.scale).softmax(2)
        attended = (weights @ value.transpose(1, 2)).transpose(1, 2)
        if self.areas > 1:
            attended = attended.reshape(self.areas * x.shape[0], x.shape[1], 1, -1)
            attended = torch.cat(attended.chunk(self.areas), 3)
        return self.project(attended.reshape(x.shape) + self.position(maps[2]))

    def _runs(self, x: Tensor, width: int) -> Tensor:
        """Areas * B * N, D, T / areas. Transposing the areas to the front would leave the NPU."""
        runs = self.areas * x.shape[0] * self.heads
        if self.areas > 1:
            x = torch.cat(x.reshape(x.shape[0], x.shape[1], 1, -1).chunk(self.areas, 3))
        return x.reshape(runs, width, -1)
