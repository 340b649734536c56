"""COCO's protocol, through hotcoco, with every detection counted.

The stock evaluation keeps 100 detections of a class in an image, so that 200 perfect boxes
score 0.505. Ids start at 1, because pycocotools reads annotation 0 as "unmatched".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from hotcoco import COCO, COCOeval

from teabud_mm.annotations.records import ANY_CLASS
from teabud_mm.evaluation.results import (
    CONFIDENCE_GRID,
    ImageResult,
    Scores,
    count_labels,
    f1_score,
    mean_of_known,
    to_xywh,
)
from teabud_mm.files import as_valid_text, below_common_folder
from teabud_mm.instances import Instances, concatenate

SIZES = ("small", "medium", "large")


@dataclass(frozen=True, eq=False)
class CocoScores(Scores):
    by_size: dict[str, dict[str, float | None]]
    pr_curves: np.ndarray  # classes, RECALL_GRID
    f1_curves: np.ndarray  # classes, CONFIDENCE_GRID


def ground_truth(results: list[ImageResult], classes: Sequence[str]) -> COCO:
    truths = [result.truth for result in results]
    names = [
        as_valid_text(x.as_posix()) for x in below_common_folder([truth.path for truth in truths])
    ]
    images = [
        dict(
            id=number, file_name=names[number - 1], width=truth.size_wh[0], height=truth.size_wh[1]
        )
        for number, truth in enumerate(truths, 1)
    ]
    # Ignored boxes of a class become crowds, in which a detection is neither right nor wrong.
    objects, crowds = [truth.objects for truth in truths], [truth.ignored for truth in truths]
    class_id = np.concatenate([part.class_id for part in objects + crowds])
    is_crowd = np.arange(len(class_id)) >= sum(map(len, objects))
    kept = class_id != ANY_CLASS
    return COCO.from_arrays(
        images,
        [dict(id=number, name=name) for number, name in enumerate(classes, 1)],
        np.concatenate([_image_ids(objects), _image_ids(crowds)])[kept],
        class_id[kept] + 1,
        to_xywh(np.concatenate([part.xyxy for part in objects + crowds]))[kept],
        iscrowd=is_crowd[kept],
    )


def detection_rows(results: list[ImageResult]) -> np.ndarray:
    """Return rows of image id, x, y, width, height, score and category id."""
    parts = [result.found for result in results]
    found = concatenate(parts)
    return np.column_stack(
        [_image_ids(parts), to_xywh(found.xyxy), found.scores, found.class_id + 1]
    )


def score_coco(
    results: list[ImageResult], classes: Sequence[str], confidence: float | None = None
) -> CocoScores:
    """Precision and recall hold at ``confidence``, or else where their mean F1 is best."""
    truth = ground_truth(results, classes)
    detections = truth.load_res(detection_rows(results))
    no_cap = [max(1, *(len(result.found) for result in results))]

    full = _evaluate(truth, detections, max_dets=no_cap)
    full.accumulate()
    assert full.eval is not None
    precision = full.eval["precision"][..., 0]  # IoU thresholds, recalls, classes, sizes
    precision = np.where(precision < 0, np.nan, precision)
    ap = precision.mean(1).T  # sizes, classes, IoU thresholds

    # COCO defines no precision and recall. These come from its matches at IoU 0.5, which a
    # pass of their own hands to Python much faster than the full one does.
    matches = _Matches(_at_half(truth, detections, no_cap), count_labels(results, len(classes)))
    confidence = matches.best_confidence() if confidence is None else confidence
    precisions, recalls = matches.precision_recall(np.array([confidence]))
    return CocoScores(
        precision=precisions[:, 0],
        recall=recalls[:, 0],
        ap=ap[0],
        confidence=confidence,
        by_size={
            size: dict(map50=mean_of_known(table[:, 0]), map50_95=mean_of_known(table))
            for size, table in zip(SIZES, ap[1:], strict=True)
        },
        pr_curves=precision[0, :, :, 0].T,
        f1_curves=f1_score(*matches.precision_recall(CONFIDENCE_GRID)),
    )


def match_at_half(results: list[ImageResult], classes: Sequence[str]) -> COCOeval:
    """Match detections with labels at IoU 0.5."""
    truth, most = ground_truth(results, classes), max(1, *(len(x.found) for x in results))
    return _at_half(truth, truth.load_res(detection_rows(results)), [most])


def _at_half(truth: COCO, detections: COCO, max_dets: list[int]) -> COCOeval:
    one_size: dict = dict(area_rng=[[0, 1e10]], area_rng_lbl=["all"])
    return _evaluate(truth, detections, max_dets=max_dets, iou_thrs=[0.5], **one_size)


class _Matches:
    """For each class, the sorted confidences of all its detections and of the correct ones."""

    def __init__(self, evaluation: COCOeval, label_counts: np.ndarray) -> None:
        scores: list[list[float]] = [[] for _ in label_counts]
        matched: list[list[bool]] = [[] for _ in label_counts]
        for image in filter(None, evaluation.eval_imgs):
            counted = [not in_crowd for in_crowd in image["dtIgnore"][0]]
            scores[image["category_id"] - 1] += compress(image["dtScores"], counted)
            matched[image["category_id"] - 1] += compress(image["dtMatched"][0], counted)
        self.label_counts = np.where(label_counts > 0, label_counts, np.nan)[:, None]
        self.detected = [np.sort(values) for values in scores]
        self.correct = [
            np.sort(np.compress(hits, values)) for hits, values in zip(matched, scores, strict=True)
        ]

    def precision_recall(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        detected, correct = (
            np.array([len(values) - values.searchsorted(thresholds) for values in table])
            for table in (self.detected, self.correct)
        )
        recall = correct / self.label_counts
        return np.where(np.isnan(recall), np.nan, correct / np.maximum(detected, 1)), recall

    def best_confidence(self) -> float:
        # F1 can only peak at the confidence of a correct detection.
        thresholds = np.unique(np.concatenate(self.correct))
        if not len(thresholds):
            return 0.0
        mean_f1 = np.nanmean(f1_score(*self.precision_recall(thresholds)), 0)
        return float(thresholds[mean_f1.argmax()])


def _evaluate(truth: COCO, detections: COCO, **settings: list) -> COCOeval:
    evaluation = COCOeval(truth, detections, "bbox")
    params = evaluation.params
    for name, value in settings.items():
        setattr(params, name, value)
    evaluation.params = params
    evaluation.evaluate()
    return evaluation


def _image_ids(per_image: list[Instances]) -> np.ndarray:
    return np.repeat(np.arange(1, len(per_image) + 1), list(map(len, per_image)))
