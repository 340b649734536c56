"""The Dynamic Hyperbolic Token Statistics Transformer: YOLO-LMTB, section 2.2.2."""

import torch
from torch import Tensor, nn

from teabud_mm.models.layers.psa import PartialBlock, TransformerBlock, count_heads
from teabud_mm.registry import MODELS


@MODELS.register_module()
class DyT(nn.Module):
    """Dynamic tanh in place of a norm (Eq. 5): ``weight * tanh(alpha * x) + bias``."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.tensor([0.5]))
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        return self.weight[:, None, None] * torch.tanh(self.alpha * x) + self.bias[:, None, None]


@MODELS.register_module()
class TSSA(nn.Module):
    """Token statistics self-attention (Eqs. 6 to 9), whose cost is linear in the tokens."""

    HEAD_CHANNELS = 64

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = count_heads(channels, self.HEAD_CHANNELS)
        self.embed = nn.Linear(channels, channels, bias=False)
        self.temperature = nn.Parameter(torch.ones(self.heads, 1))
        self.project = nn.Linear(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.embed(x.flatten(2).transpose(1, 2))  # B, T, C
        # Sums of squares over all tokens overflow float16.
        features = tokens.float().unflatten(2, (self.heads, self.HEAD_CHANNELS))  # B, T, N, D
        energy = features.square()
        share = energy / energy.sum(1, keepdim=True).clamp(min=1e-24)
        membership = (self.temperature * share.sum(3, keepdim=True)).softmax(2)  # B, T, N, 1
        moment = (membership * energy).sum(1, keepdim=True)  # B, 1, N, D
        moment = moment / (membership.sum(1, keepdim=True) + 1e-8)
        damped = -features * membership / (1 + moment)
        return self.project(damped.flatten(2).to(tokens.dtype)).transpose(1, 2).reshape(x.shape)


@MODELS.register_module()
class DHTST(PartialBlock):
    """C2PSA with TSSA for its attention, and DyT before both branches (Eqs. 10 and 11).

    Args:
        channels: The width of the input and of the output.

    Example:
        >>> DHTST(128)(torch.zeros(2, 128, 8, 8)).shape
        torch.Size([2, 128, 8, 8])
    """

    def __init__(self, channels: int) -> None:
        half = channels // 2
        super().__init__(channels, TransformerBlock(half, TSSA(half), norm=DyT))
