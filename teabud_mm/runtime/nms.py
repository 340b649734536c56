"""Greedy non-maximum suppression that compares only boxes that lie near each other.

OpenCV's compares each box with every one kept so far, which takes milliseconds on 300 buds.
"""

import numpy as np

from teabud_mm.instances import Instances

BLOCK = 4096  # Taking this many boxes at a time bounds the memory, even if all overlap.


def suppress(
    found: Instances, iou: float, limit: int | None = None, per_class: bool = False
) -> Instances:
    """Drop each box that overlaps a kept, more confident one by more than ``iou``.

    With ``per_class``, boxes of different classes never remove each other.
    """
    order = np.argsort(-found.scores, kind="stable")
    kept = order[:0]
    for start in range(0, len(order), BLOCK):
        rivals = np.concatenate([kept, order[start : start + BLOCK]])
        first, second = overlapping_pairs(found.xyxy[rivals], iou)
        if per_class:
            same_class = found.class_id[rivals[first]] == found.class_id[rivals[second]]
            first, second = first[same_class], second[same_class]
        kept = rivals[survivors(len(rivals), first, second)]
        if limit is not None and len(kept) >= limit:
            break
    return found[kept[:limit]]


def overlapping_pairs(xyxy: np.ndarray, iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair of boxes that overlap by more than ``iou``, the lower index first."""
    by_left = np.argsort(xyxy[:, 0])
    left, top, right, bottom = np.ascontiguousarray(xyxy[by_left].T)
    # A box that starts further in than this, across or down, cannot cover enough of the other.
    slack = 1.001 - iou
    counts = left.searchsorted(left + slack * (right - left), "right") - np.arange(1, len(left) + 1)
    counts = counts.clip(0)
    lowest_top = top + slack * (bottom - top)
    second = np.arange(counts.sum()) + np.repeat(
        np.arange(1, len(left) + 1) - (counts.cumsum() - counts), counts
    )
    near = np.flatnonzero(
        (top.take(second) <= lowest_top.repeat(counts))
        & (lowest_top.take(second) >= top.repeat(counts))
    )
    a, b = np.arange(len(left)).repeat(counts)[near], second[near]
    width = np.minimum(right[a], right[b]) - left[b]
    height = np.minimum(bottom[a], bottom[b]) - np.maximum(top[a], top[b])
    shared = width.clip(0) * height.clip(0)
    area = (right - left) * (bottom - top)
    over = shared > iou * (area[a] + area[b] - shared)
    a, b = by_left[a[over]], by_left[b[over]]
    return np.minimum(a, b), np.maximum(a, b)


def survivors(count: int, winner: np.ndarray, loser: np.ndarray) -> np.ndarray:
    """Return a mask of the boxes that NMS keeps. A kept ``winner`` removes its ``loser``."""
    alive = np.ones(count, bool)
    while len(winner):
        threatened = np.zeros(count, bool)
        threatened[loser] = True
        alive[loser[~threatened[winner]]] = False
        undecided = alive[winner] & alive[loser]
        winner, loser = winner[undecided], loser[undecided]
    return alive
