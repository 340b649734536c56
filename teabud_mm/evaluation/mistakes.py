"""What a model gets wrong at its threshold, with one box for each object as ``predict`` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from teabud_mm.evaluation.coco import match_at_half
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.instances import Instances
from teabud_mm.runtime.nms import overlapping_pairs, survivors

# TIDE's kinds of error (Bolya et al., 2020), and our names for them.
KINDS = dict(
    Miss="missed",
    Bkg="background",
    Dupe="duplicate",
    Loc="badly_placed",
    Cls="wrong_class",
    Both="wrong_class_and_place",
)


@dataclass(frozen=True, eq=False)
class Mistakes:
    """Matches are at IoU 0.5. A box that overlaps no label by 0.1 lies on the background.

    Attributes:
        confusion: Rows are the labels' classes, and columns the detections'. The last row holds
            detections without a label, and the last column labels without a detection.
        errors: How many there are of each kind.
        per_image: How many false and missed boxes each photo has.
    """

    confusion: np.ndarray
    errors: dict[str, int]
    per_image: np.ndarray


def as_predicted(results: list[ImageResult], confidence: float, iou: float) -> list[ImageResult]:
    """Keep what reaches the threshold, and of an object's classes only the most confident."""
    return [
        replace(x, found=_best_class(x.found[x.found.scores >= confidence], iou)) for x in results
    ]


def _best_class(found: Instances, iou: float) -> Instances:
    """Boxes of one class never remove each other: if NMS left both, that is a duplicate."""
    found = found[np.argsort(-found.scores, kind="stable")]
    first, second = overlapping_pairs(found.xyxy, iou)
    rivals = found.class_id[first] != found.class_id[second]
    return found[survivors(len(found), first[rivals], second[rivals])]


def find_mistakes(results: list[ImageResult], classes: Sequence[str]) -> Mistakes:
    evaluation = match_at_half(results, classes)
    counts = evaluation.tide_errors()["counts"]
    per_image = np.zeros(len(results), int)
    for entry in filter(None, evaluation.eval_imgs):
        counted = ~np.array(entry["dtIgnore"][0], bool)
        hits = (np.array(entry["dtMatched"][0], bool) & counted).sum()
        labels = len(entry["gtIgnore"]) - sum(entry["gtIgnore"])
        per_image[entry["image_id"] - 1] += counted.sum() + labels - 2 * hits
    confusion = evaluation.confusion_matrix(0.5)["matrix"].astype(int)
    return Mistakes(confusion, {name: int(counts[key]) for key, name in KINDS.items()}, per_image)
