"""Arithmetic on trained convolutions."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


class FrozenConv(nn.Module):
    """A convolution with given weights and an activation. Padding is left, right, top, bottom."""

    weight: Tensor
    bias: Tensor | None

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        activation: nn.Module | None = None,
        padding: tuple[int, int, int, int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.register_buffer("weight", weight.detach().contiguous())
        self.register_buffer("bias", None if bias is None else bias.detach().contiguous())
        self.activation = activation or nn.Identity()
        self.padding = padding
        centred = (weight.shape[2] // 2, weight.shape[3] // 2)
        self.options: dict[str, Any] = dict(options, padding=(0, 0) if padding else centred)

    def forward(self, x: Tensor) -> Tensor:
        if self.padding:
            x = nn.functional.pad(x, self.padding)
        return self.activation(nn.functional.conv2d(x, self.weight, self.bias, **self.options))


def unpack(conv: Any) -> tuple[Tensor, Tensor, nn.Module | None]:
    """Return the weight, bias and activation of a convolution, with its batch norm folded in."""
    if isinstance(conv, FrozenConv):
        assert conv.bias is not None
        return conv.weight, conv.bias, conv.activation
    norm = conv.norm
    statistics = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
    weight, bias = fuse_conv_bn_weights(conv.conv.weight, conv.conv.bias, *statistics)
    return weight.detach(), bias.detach(), getattr(conv, "activate", None)


def constant(values: Tensor) -> Tensor:
    """Make the trace record this value, and not the steps that computed it."""
    return torch.from_numpy(values.detach().cpu().contiguous().numpy()).to(values.device)
