"""Training samples into the batch that MMYOLO's preprocessor and heads take."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch.utils.data import default_collate

from teabud_mm.datasets.sample import get_objects
from teabud_mm.images.geometry import FILL
from teabud_mm.registry import FUNCTIONS

SIZE_DIVISOR = 32


@FUNCTIONS.register_module()
def collate_samples(samples: Sequence[dict]) -> dict:
    """Like ``yolov5_collate``, but the images stay channels-last, as OpenCV drew them.

    The samples may be packed or not. If their sizes differ, they are padded on the right and below.
    """
    labels = [
        np.column_stack([np.full(len(own), index), own.class_id, own.xyxy])
        for index, own in enumerate(map(get_objects, samples))
    ]
    images = [x["inputs"].permute(1, 2, 0).numpy() if "inputs" in x else x["img"] for x in samples]
    height, width = (
        -(-max(x.shape[axis] for x in images) // SIZE_DIVISOR) * SIZE_DIVISOR for axis in (0, 1)
    )
    gains = np.stack([sample.get("hsv_gains", np.ones(3)) for sample in samples])
    return dict(
        # In a worker, default_collate stacks straight into shared memory.
        inputs=default_collate([_padded(x, height, width) for x in images]).permute(0, 3, 1, 2),
        data_samples=dict(
            bboxes_labels=torch.from_numpy(np.concatenate(labels)).float(),
            hsv_gains=torch.from_numpy(gains).float(),
        ),
    )


def _padded(image: np.ndarray, height: int, width: int) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return np.ascontiguousarray(image)
    below, right = height - image.shape[0], width - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(FILL,) * 3)
