"""From a network's outputs to boxes, in pixels of its input."""

import numpy as np

from teabud_mm.instances import Instances, concatenate
from teabud_mm.runtime.bundle import ModelSpec, Outputs
from teabud_mm.runtime.nms import suppress


def detect(
    outputs: Outputs, spec: ModelSpec, limit: int | None = None, per_class: bool = False
) -> Instances:
    """Return one box for each object, with its best class.

    With ``per_class``, the rules of scoring hold instead: an object may get a box for each class.
    """
    return suppress(
        decode(outputs, spec, per_class and spec.multi_label), spec.iou, limit, per_class
    )


def decode(outputs: Outputs, spec: ModelSpec, multi_label: bool = False) -> Instances:
    """Return the candidates that reach the spec's confidence. Only their boxes are computed."""
    # A score that int8 rounded to zero is no detection, whatever the threshold.
    floor = max(np.float32(spec.confidence), np.finfo(np.float32).tiny)
    if spec.outputs == "end2end":
        rows, labels = outputs["dets"][0], outputs["labels"][0]
        return Instances(rows[:, :4], labels.astype(np.int64), rows[:, 4])[rows[:, 4] >= floor]
    levels = ((outputs[f"boxes_{x}"], outputs[f"scores_{x}"], x) for x in spec.strides)
    return concatenate([_decode_level(*level, floor, multi_label) for level in levels])


def _decode_level(
    logits: np.ndarray, scores: np.ndarray, stride: int, floor: np.floating, multi_label: bool
) -> Instances:
    """``logits`` are 1, 4 x bins, H, W: a distribution over each side's distance, in cells."""
    _, classes, height, width = scores.shape
    scores = scores.reshape(classes, height * width)
    passed = scores >= floor
    if not multi_label:
        passed &= np.arange(classes)[:, None] == scores.argmax(0)
    class_id, cell = np.divmod(np.flatnonzero(passed), height * width)
    bins = logits.shape[1] // 4
    weights = logits.reshape(4, bins, height * width).take(cell, 2)
    weights -= weights.max(1, keepdims=True)
    np.exp(weights, out=weights)
    distance = np.einsum("b,sbn->sn", np.arange(bins, dtype=np.float32), weights) / weights.sum(1)
    centre_xy = np.array(np.divmod(cell, width)[::-1], np.float32) + 0.5
    corners = np.concatenate([centre_xy - distance[:2], centre_xy + distance[2:]])
    return Instances(corners.T * stride, class_id, scores[class_id, cell])
