"""Every protocol's scores of one pass over a split, and the files that record them."""

from collections.abc import Sequence
from pathlib import Path

from teabud_mm.evaluation import coco, plots, visdrone
from teabud_mm.evaluation.results import ImageResult, Scores, count_labels
from teabud_mm.evaluation.ultralytics83 import score_ultralytics83
from teabud_mm.files import write_json

PAPERS = "ultralytics83/"
VISDRONE = "visdrone/"
AS_GIVEN = "as_given/"
JSON_FILES = ("metrics.json", "predictions.json", "ground_truth.json")
REPORT_FILES = (*JSON_FILES, "pr_curve.png", "f1_curve.png", "predictions.jpg")
# By the prefix of their keys.
PROTOCOLS = {"": "COCO", PAPERS: "Ultralytics 8.3", VISDRONE: "COCO, VisDrone's ignore rule"}
PROTOCOLS |= {AS_GIVEN + x: f"{name}, with the leaked photos" for x, name in PROTOCOLS.items()}


class Report:
    """The scores of one pass over a split.

    Args:
        results: The photos that count.
        confidence: The threshold of precision, recall and F1. None takes the one with the best F1,
            which only the val split of a training run may do.
        left_out: Photos that the model has trained on. They count only under ``as_given/``.
    """

    def __init__(
        self,
        results: list[ImageResult],
        classes: Sequence[str],
        confidence: float | None = None,
        left_out: Sequence[ImageResult] = (),
    ) -> None:
        self.results = results
        self.classes = classes
        self.coco = coco.score_coco(results, classes, confidence)
        self.papers = score_ultralytics83(results, len(classes))
        self.by_prefix: dict[str, Scores] = {"": self.coco, PAPERS: self.papers}
        if visdrone.has_ignored_regions(results):
            outside = list(map(visdrone.outside_ignored_regions, results))
            if count_labels(outside, len(classes)).any():
                self.by_prefix[VISDRONE] = coco.score_coco(outside, classes, confidence)
        if left_out:
            as_given = Report([*results, *left_out], classes, confidence)
            self.by_prefix |= {AS_GIVEN + x: scores for x, scores in as_given.by_prefix.items()}

    def summary(self, classes: slice = slice(None)) -> dict:
        return {
            prefix + key: value
            for prefix, scores in self.by_prefix.items()
            for key, value in scores.summary(classes).items()
        }

    def details(self) -> dict:
        label_counts = count_labels(self.results, len(self.classes)).tolist()
        return {
            **self.summary(),
            **{x + "confidence": scores.confidence for x, scores in self.by_prefix.items()},
            "by_size": self.coco.by_size,
            "per_class": {
                name: dict(boxes=label_counts[index], **self.summary(slice(index, index + 1)))
                for index, name in enumerate(self.classes)
            },
            "images": len(self.results),
            "boxes": sum(label_counts),
            "protocols": {f"{prefix}*": PROTOCOLS[prefix] for prefix in self.by_prefix},
        }

    def table(self) -> str:
        rows = [
            (f"all, {PROTOCOLS[prefix]}; P and R at {scores.confidence:.3f}", scores.summary())
            for prefix, scores in self.by_prefix.items()
        ]
        if len(self.classes) > 1:
            rows += [
                (f"class {name}, COCO", self.coco.summary(slice(index, index + 1)))
                for index, name in enumerate(self.classes)
            ]
        lines = ["".join(f"{title:>10}" for title in ("P", "R", "F1", "mAP50", "mAP50-95"))]
        for name, scores in rows:
            cells = ("-" if value is None else f"{value:.3f}" for value in scores.values())
            lines.append("".join(f"{cell:>10}" for cell in cells) + f"  {name}")
        return "\n".join(lines)

    def write(self, folder: Path, context: dict, iou: float = 0.7) -> None:
        """Write the scores with their ``context``, the boxes in COCO's format, and the pictures.

        Args:
            iou: The model's NMS threshold, with which the sheet shows one box for each object.
        """
        predictions = [
            dict(image_id=int(image), category_id=int(category), bbox=box, score=score)
            for image, *box, score, category in coco.detection_rows(self.results).round(6).tolist()
        ]
        truth = coco.ground_truth(self.results, self.classes).dataset
        write_json(folder / "predictions.json", predictions, indent=None)
        write_json(folder / "ground_truth.json", truth, indent=None)
        plots.plot_pr_curves(self.coco, self.classes, folder / "pr_curve.png")
        plots.plot_f1_curves(self.coco, self.classes, folder / "f1_curve.png")
        plots.plot_predictions(
            self.results, self.classes, self.coco.confidence, iou, folder / "predictions.jpg"
        )
        # This comes last, because a study takes it to mean that the run is finished.
        write_json(folder / "metrics.json", self.details() | context)
