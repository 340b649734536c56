"""Random assigner inputs, for the tests and the benchmark. Run alone, it prints a peak in bytes."""

import re
import sys
from pathlib import Path

import numpy as np
import torch

from teabud_mm.models.assigner import SparseTaskAlignedAssigner
from tests.helpers import random_boxes


def assigner_inputs(seed, batch, boxes, size_hw, strides, sizes, classes=1):
    """Predictions of about the labels' size around every cell, and ``boxes`` labels an image."""
    from mmdet.models.task_modules import MlvlPointGenerator

    rng, (height, width) = np.random.default_rng(seed), size_hw
    grids = [(height // stride, width // stride) for stride in strides]
    priors = torch.cat(
        MlvlPointGenerator(strides).grid_priors(grids, device="cpu", with_stride=True)
    )
    reach = torch.tensor(rng.uniform(*sizes, (batch, len(priors), 4)) / 2).float()
    predicted = torch.cat([priors[:, :2] - reach[..., :2], priors[:, :2] + reach[..., 2:]], 2)
    scores = torch.tensor(rng.uniform(0.001, 1, (batch, len(priors), classes))).float()
    truth = random_boxes(rng, batch * boxes, np.array([width, height]), sizes)
    labels = torch.tensor(rng.integers(classes, size=(batch, boxes, 1))).float()
    real = torch.ones(batch, boxes, 1)
    return predicted, scores, priors, labels, torch.tensor(truth).view(batch, boxes, 4), real


def memory(field):
    """In bytes. getrusage() would report the peak of the process that started this one."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    inputs = assigner_inputs(0, 32, 1000, (640, 640), (4, 8, 16), (8, int(sys.argv[1])))
    before = memory("VmRSS")
    assert SparseTaskAlignedAssigner()(*inputs)["fg_mask_pre_prior"].sum() > 32 * 1000
    print(memory("VmHWM") - before)
