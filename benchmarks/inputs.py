"""Seeded random models and labels. The tests use them too."""

import numpy as np
import torch
from mmengine.registry import init_default_scope

from teabud_mm.config.building import build_detector
from teabud_mm.config.loading import load_config


def detector(name, classes=1, seed=0):
    init_default_scope("mmyolo")
    torch.manual_seed(seed)
    model = build_detector(load_config(name), classes)
    model.backbone.pretrained = None  # A backbone from timm would fetch its weights.
    model.init_weights()
    return model


def random_boxes(rng, count, side, sizes):
    size = rng.uniform(*sizes, (count, 2))
    corner = rng.uniform(0, 1, (count, 2)) * (side - size)
    return np.hstack([corner, corner + size]).astype(np.float32)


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
