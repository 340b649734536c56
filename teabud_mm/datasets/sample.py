"""A training sample's boxes, under the keys that MMDetection's transforms read and write."""

import numpy as np
import torch
from mmdet.structures.bbox import HorizontalBoxes

from teabud_mm.instances import Instances


def set_objects(sample: dict, objects: Instances) -> None:
    sample["gt_bboxes"] = HorizontalBoxes(torch.from_numpy(objects.xyxy), torch.float32)
    sample["gt_bboxes_labels"] = objects.class_id
    sample["gt_ignore_flags"] = np.zeros(len(objects), bool)


def get_objects(sample: dict) -> Instances:
    """Return the boxes of a sample, also after ``PackDetInputs``."""
    if "data_samples" in sample:
        packed = sample["data_samples"].gt_instances
        boxes, labels, ignored = packed.bboxes, packed.labels, None
    else:
        boxes, labels = sample["gt_bboxes"], sample["gt_bboxes_labels"]
        ignored = sample.get("gt_ignore_flags")
    objects = Instances(
        np.asarray(getattr(boxes, "tensor", boxes)).reshape(-1, 4), np.asarray(labels)
    )
    return objects if ignored is None or not ignored.any() else objects[~ignored]
