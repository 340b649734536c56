"""The picture of a bundle's self-test. It is synthetic, so that a bundle holds no user's photo."""

import numpy as np
import torch
from torch import nn

from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.inference import TorchNetwork

SEED = 3588  # The demo's photos have another.
MAX_STEPS = 40
STEP = 4  # In grey levels.
# The best few scores are raised to this, far above the error that a self-test allows.
CELLS, WANTED_SCORE = 5, 0.5


def make_reference(network: TorchNetwork) -> np.ndarray:
    """Return BGR pixels at the network's size, in which it finds something.

    With scores near zero everywhere, a board that returned only zeros would pass. So a synthetic
    canopy is changed by gradient ascent until the network responds. The changes are smooth,
    because int8 would not follow a fine pattern.
    """
    spec, (width, height) = network.spec, network.spec.size_wh
    canopy = draw_canopy(np.random.default_rng(SEED), max(width, height))[0][:height, :width]
    start = torch.from_numpy(canopy).permute(2, 0, 1)[None].to(network.device, torch.float32)
    change = start.new_zeros(1, 3, height // 4, width // 4, requires_grad=True)
    mean, std = (start.new_tensor(values)[:, None, None] for values in (spec.mean, spec.std))
    for _ in range(MAX_STEPS):
        bgr = (start + nn.functional.interpolate(change, (height, width), mode="bilinear")).clamp(
            0, 255
        )
        images = ((bgr.flip(1) if spec.channel_order == "RGB" else bgr) - mean) / std
        logits = torch.cat([level.flatten() for level in network.detector(images)[0]])
        best = logits.topk(min(CELLS, len(logits)))[0]
        if best[-1].sigmoid() >= WANTED_SCORE:
            break
        change.data += STEP * torch.autograd.grad(best.sum(), change)[0].sign()
    return bgr[0].detach().permute(1, 2, 0).round().byte().contiguous().cpu().numpy()
