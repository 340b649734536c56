"""The protocol of Ultralytics 8.3, under which both papers report.

It differs from COCO's in matching, and in an AP that credits a ramp from the last recall
reached down to (1, 0). That ramp usually puts it a few points higher.
"""

import numpy as np
from hotcoco.primitives import bbox_iou

from teabud_mm.evaluation.results import (
    CONFIDENCE_GRID,
    IOU_THRESHOLDS,
    RECALL_GRID,
    ImageResult,
    Scores,
    count_labels,
    f1_score,
    to_xywh,
)

MAX_DETECTIONS = 300
SMOOTHING = 101


def score_ultralytics83(results: list[ImageResult], num_classes: int) -> Scores:
    per_image = zip(*map(_match, results), strict=True)
    confidence, class_id, correct = (np.concatenate(column) for column in per_image)
    order = np.argsort(-confidence, kind="stable")
    confidence, class_id, correct = confidence[order], class_id[order], correct[order]

    label_counts = count_labels(results, num_classes)
    ap = np.zeros((num_classes, len(IOU_THRESHOLDS)))
    precisions, recalls = np.zeros((2, num_classes, len(CONFIDENCE_GRID)))
    for index, label_count in enumerate(label_counts):
        own = class_id == index
        if not label_count:
            ap[index] = precisions[index] = recalls[index] = np.nan
        elif own.any():
            hits = correct[own].cumsum(0).T  # IoU thresholds, detections
            recall, precision = hits / label_count, hits / np.arange(1, own.sum() + 1)
            ap[index] = list(map(_average_precision, recall, precision))
            precisions[index] = np.interp(-CONFIDENCE_GRID, -confidence[own], precision[0], left=1)
            recalls[index] = np.interp(-CONFIDENCE_GRID, -confidence[own], recall[0], left=0)

    mean_f1 = np.pad(np.nanmean(f1_score(precisions, recalls), 0), SMOOTHING // 2, mode="edge")
    best = np.convolve(mean_f1, np.full(SMOOTHING, 1 / SMOOTHING), mode="valid").argmax()
    return Scores(precisions[:, best], recalls[:, best], ap, float(CONFIDENCE_GRID[best]))


def _match(result: ImageResult) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each detection with the label that it overlaps most.

    If several detections choose one label, only the most confident of them is correct.
    """
    found = result.found[np.argsort(-result.found.scores, kind="stable")[:MAX_DETECTIONS]]
    truth = result.truth.objects
    correct = np.zeros((len(found), len(IOU_THRESHOLDS)), bool)
    if len(found) and len(truth):
        iou = bbox_iou(to_xywh(found.xyxy), to_xywh(truth.xyxy), np.zeros(len(truth), bool))
        iou = iou * (found.class_id[:, None] == truth.class_id)
        detection, threshold = np.nonzero(iou.max(1)[:, None] >= IOU_THRESHOLDS)
        claim = iou.argmax(1)[detection] * len(IOU_THRESHOLDS) + threshold
        first = np.unique(claim, return_index=True)[1]
        correct[detection[first], threshold[first]] = True
    return found.scores, found.class_id, correct


def _average_precision(recall: np.ndarray, precision: np.ndarray) -> float:
    envelope = np.maximum.accumulate(np.r_[1, precision, 0][::-1])[::-1]
    curve = np.interp(RECALL_GRID, np.r_[0, recall, 1], envelope)
    return float((curve[1:] + curve[:-1]).mean() / 2)
