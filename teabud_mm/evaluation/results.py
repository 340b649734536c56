"""What goes into a scoring protocol, and what comes out."""

from dataclasses import dataclass

import numpy as np

from teabud_mm.annotations import LabelledImage
from teabud_mm.instances import Instances

DEFAULT_CONFIDENCE = 0.25  # The threshold of a model for which no val split has chosen one.
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_GRID = np.linspace(0, 1, 101)
CONFIDENCE_GRID = np.linspace(0, 1, 1000)


@dataclass(frozen=True, eq=False)
class ImageResult:
    """A labelled photo and the detections in it, in its own pixels."""

    truth: LabelledImage
    found: Instances


@dataclass(frozen=True, eq=False)
class Scores:
    """One protocol's figures. Arrays have a row for each class; a class without labels is NaN.

    Precision and recall hold at IoU 0.5 and at ``confidence``.
    """

    precision: np.ndarray
    recall: np.ndarray
    ap: np.ndarray  # classes, IoU thresholds
    confidence: float

    def summary(self, classes: slice = slice(None)) -> dict[str, float | None]:
        """Means over those of ``classes`` that have labels."""
        return dict(
            precision=mean_of_known(self.precision[classes]),
            recall=mean_of_known(self.recall[classes]),
            f1=mean_of_known(f1_score(self.precision, self.recall)[classes]),
            map50=mean_of_known(self.ap[classes, 0]),
            map50_95=mean_of_known(self.ap[classes]),
        )


def mean_of_known(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def f1_score(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-16)


def count_labels(results: list[ImageResult], num_classes: int) -> np.ndarray:
    class_ids = np.concatenate([result.truth.objects.class_id for result in results])
    return np.bincount(class_ids, minlength=num_classes)


def to_xywh(xyxy: np.ndarray) -> np.ndarray:
    xyxy = xyxy.astype(np.float64)
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
