"""YOLO11's self-attention block, and the parts that DHTST and A2C2f share with it."""

import torch
from torch import Tensor, nn

from teabud_mm.errors import ConfigError
from teabud_mm.models.layers.conv import Conv, depthwise
from teabud_mm.registry import MODELS


def count_heads(channels: int, head_channels: int) -> int:
    if channels % head_channels:
        raise ConfigError(f"attention needs a multiple of {head_channels} channels, not {channels}")
    return channels // head_channels


class SelfAttention(nn.Module):
    """Softmax attention, plus a depthwise convolution of the values that encodes position.

    The row-major tokens are cut into ``areas`` equal runs, and each attends within itself.
    """

    KEY_CHANNELS = 32

    def __init__(self, channels: int, head_channels: int, kernel_size: int, areas: int = 1) -> None:
        super().__init__()
        self.heads = count_heads(channels, head_channels)
        self.areas = areas
        self.qkv_split = [self.KEY_CHANNELS, self.KEY_CHANNELS, head_channels]
        self.qkv = Conv(channels, self.heads * sum(self.qkv_split), activation=None)
        self.position = depthwise(channels, kernel_size, activation=None)
        self.project = Conv(channels, channels, activation=None)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(x).reshape(x.shape[0], self.heads, sum(self.qkv_split), self.areas, -1)
        query, key, value = qkv.split(self.qkv_split, 2)  # B, N, D, areas, T / areas
        runs = [part.permute(0, 1, 3, 4, 2).flatten(1, 2) for part in (query, key, value)]
        # The fused kernels never hold the T x T matrix, but want channels to lie side by side.
        attended = nn.functional.scaled_dot_product_attention(*(run.contiguous() for run in runs))
        attended = attended.unflatten(1, (self.heads, self.areas)).permute(0, 1, 4, 2, 3)
        return self.project(attended.reshape(x.shape) + self.position(value.reshape(x.shape)))


class TransformerBlock(nn.Module):
    """Residual attention, then a residual feed-forward pair, each behind an optional norm."""

    def __init__(
        self, channels: int, attention: nn.Module, norm: type[nn.Module] = nn.Identity
    ) -> None:
        super().__init__()
        self.attention_norm = norm(channels)
        self.attention = attention
        self.feed_forward_norm = norm(channels)
        self.feed_forward = nn.Sequential(
            Conv(channels, 2 * channels), Conv(2 * channels, channels, activation=None)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        return x + self.feed_forward(self.feed_forward_norm(x))


class PartialBlock(nn.Module):
    """Run ``block`` on half of the channels and let the other half pass."""

    def __init__(self, channels: int, block: nn.Module) -> None:
        super().__init__()
        self.entry = Conv(channels, channels)
        self.block = block
        self.merge = Conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        passed, attended = self.entry(x).chunk(2, 1)
        return self.merge(torch.cat([passed, self.block(attended)], 1))


@MODELS.register_module()
class C2PSA(PartialBlock):
    """Self-attention on half of the channels: the last block of YOLO11's backbone.

    Args:
        channels: The width of the input and of the output.

    Example:
        >>> C2PSA(128)(torch.zeros(2, 128, 8, 8)).shape
        torch.Size([2, 128, 8, 8])
    """

    def __init__(self, channels: int) -> None:
        half = channels // 2
        attention = SelfAttention(half, head_channels=64, kernel_size=3)
        super().__init__(channels, TransformerBlock(half, attention))
