"""Colour jitter for a whole batch, on whatever device holds it."""

import torch
from torch import Tensor


def scale_hsv(images: Tensor, gains: Tensor) -> Tensor:
    """Multiply each image's hue, saturation and value by its three gains.

    Args:
        images: B, 3, H, W; uint8 BGR in any memory layout.
        gains: B, 3.

    Returns:
        The jittered images, as float32 from 0 to 255.
    """
    if images.is_cpu and len(images) > 1:
        # With one image at a time, the intermediate planes stay in the processor's cache.
        jittered = torch.empty_like(images, dtype=torch.float32)
        for index in range(len(images)):
            jittered[index] = scale_hsv(images[index, None], gains[index, None])[0]
        return jittered

    planes = images.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    blue, green, red = planes.unbind(1)
    hue_gain, saturation_gain, value_gain = gains.T[:, :, None, None]
    value = torch.maximum(torch.maximum(blue, green), red)
    darkest = torch.minimum(torch.minimum(blue, green), red)
    chroma = value - darkest

    # Hue counts the colour hexagon's sides: red 0, green 2, cyan 3, blue 4. On either way
    # from red to cyan, green and blue each rise by the chroma and red falls by it.
    from_red = (green + blue).sub_(darkest, alpha=2).add_(value).sub_(red)
    from_cyan = from_red.div_(chroma.clamp(min=1)).sub_(3)
    hue = from_cyan.copysign_((blue - green).sub_(0.5)).add_(3).mul_(hue_gain)
    hue.sub_((hue / 6).floor_(), alpha=6)

    saturation = chroma.div_(value.clamp(min=1)).mul_(saturation_gain).clamp_(max=1)
    value.mul_(value_gain).clamp_(max=255)
    chroma = saturation.mul_(value)

    # A channel is at the value near its own hue, and a chroma lower far from it.
    torch.addcmul(value, chroma, (hue - 4).abs_().sub_(1).clamp_(0, 1), value=-1, out=blue)
    torch.addcmul(value, chroma, (hue - 2).abs_().sub_(1).clamp_(0, 1), value=-1, out=green)
    torch.addcmul(value, chroma, (hue - 3).abs_().sub_(2).clamp_(-1, 0), out=red)
    return planes
