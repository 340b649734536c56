"""C3k2's last residual sum, folded into the convolution that merges its stages."""

import torch
from mmdeploy.core import MODULE_REWRITER
from torch import Tensor, nn

from teabud_mm.deploy.rewriters.weights import FrozenConv, unpack
from teabud_mm.models.layers.csp import Bottleneck, CSPShell


@MODULE_REWRITER.register_rewrite_module("teabud_mm.models.layers.csp.CSPShell")
class LeanCSPShell(nn.Module):
    """The merge reads both x and x + f(x). With other weights, x and f(x) give the same."""

    def __init__(self, module: CSPShell, cfg: object) -> None:
        super().__init__()
        self.entry, self.units = module.entry, module.units
        self.merge: nn.Module = module.merge
        last = self.units[-1]
        if isinstance(last, Bottleneck):
            weight, bias, activation = unpack(self.merge)
            *earlier, own, summed = weight.chunk(2 + len(self.units), 1)
            self.merge = FrozenConv(
                torch.cat([*earlier, own + summed, summed], 1), bias, activation
            )
            branch = nn.Sequential(last.first, last.second, last.attention)
            self.units = nn.ModuleList([*self.units[:-1], branch])

    def forward(self, x: Tensor) -> Tensor:
        stages = [self.entry(x)]
        x = stages[0][:, int(stages[0].shape[1]) // 2 :]
        for unit in self.units:
            x = unit(x)
            stages.append(x)
        return self.merge(torch.cat(stages, 1))
