"""Training samples into the batch that MMYOLO's preprocessor and heads take."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import default_collate

from teabud_mm.registry import FUNCTIONS


@FUNCTIONS.register_module()
def collate_samples(samples: Sequence[dict]) -> dict:
    """Like ``yolov5_collate``, but the images stay channels-last, as OpenCV drew them."""
    labels = [
        np.column_stack([np.full(len(own), index), own.class_id, own.xyxy])
        for index, own in enumerate(sample["objects"] for sample in samples)
    ]
    # In a worker, default_collate stacks straight into shared memory.
    images = default_collate([sample["img"] for sample in samples])
    gains = np.stack([sample["hsv_gains"] for sample in samples])
    return dict(
        inputs=images.permute(0, 3, 1, 2),
        data_samples=dict(
            bboxes_labels=torch.from_numpy(np.concatenate(labels)).float(),
            hsv_gains=torch.from_numpy(gains).float(),
        ),
    )
