"""Every protocol's scores of one pass over a split, and the files that record them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from teabud_mm.annotations.grouping import group_names
from teabud_mm.annotations.sheet import spread
from teabud_mm.evaluation import coco, plots, visdrone
from teabud_mm.evaluation.counting import count_report
from teabud_mm.evaluation.mistakes import as_predicted, find_mistakes
from teabud_mm.evaluation.results import ImageResult, Scores, count_labels
from teabud_mm.evaluation.ultralytics83 import score_ultralytics83
from teabud_mm.figures import chart_files
from teabud_mm.files import write_json

PAPERS = "ultralytics83/"
VISDRONE = "visdrone/"
AS_GIVEN = "as_given/"
JSON_FILES = ("metrics.json", "predictions.json", "ground_truth.json")
CHARTS = chart_files("pr_curve", "f1_curve", "errors", "counts")
REPORT_FILES = (*JSON_FILES, *CHARTS, "predictions.jpg", "worst.jpg")
WORST = 9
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

    def write(
        self, folder: Path, context: dict, iou: float = 0.7, groups: Sequence[str] | None = None
    ) -> dict:
        """Write the boxes in COCO's format and the pictures, and write and return the metrics.

        Args:
            context: More entries for metrics.json.
            iou: The model's NMS threshold. Errors and counts are of one box for each object.
            groups: Each photo's group, for the counts. By default it is the photo's folder.
        """
        predictions = [
            dict(image_id=int(image), category_id=int(category), bbox=box, score=score)
            for image, *box, score, category in coco.detection_rows(self.results).round(6).tolist()
        ]
        write_json(folder / "predictions.json", predictions, indent=None)
        write_json(
            folder / "ground_truth.json",
            coco.ground_truth(self.results, self.classes).dataset,
            indent=None,
        )

        confidence, classes = self.coco.confidence, self.classes
        predicted = as_predicted(self.results, confidence, iou)
        mistakes = find_mistakes(predicted, classes)
        worst = np.argsort(-mistakes.per_image, kind="stable")[:WORST]
        groups = groups or group_names([x.truth.path for x in predicted], None, None)
        counts = count_report(predicted, groups)
        plots.plot_pr_curves(self.coco, classes, folder / "pr_curve.png")
        plots.plot_f1_curves(self.coco, classes, folder / "f1_curve.png")
        plots.plot_mistakes(mistakes, classes, confidence, folder / "errors.png")
        plots.plot_counts(predicted, groups, counts, folder / "counts.png")
        title = f"Detections from confidence {confidence:.3f}"
        plots.plot_predictions(spread(predicted), classes, title, folder / "predictions.jpg")
        plots.plot_predictions(
            [predicted[x] for x in worst],
            classes,
            "The photos with the most errors",
            folder / "worst.jpg",
        )

        metrics = self.details() | context
        metrics.update(
            nms_iou=iou,
            counts=counts,
            errors=mistakes.errors,
            confusion_matrix=mistakes.confusion.tolist(),
            worst_images=[
                dict(image=predicted[x].truth.name, errors=int(mistakes.per_image[x]))
                for x in worst
            ],
            pr_curve=np.nanmean(self.coco.pr_curves, 0).round(4).tolist(),
        )
        # This comes last, because a study takes it to mean that the run is finished.
        write_json(folder / "metrics.json", metrics)
        return metrics

    def describe(self, metrics: dict) -> str:
        """Return the table of scores, and what ``write`` adds to it, for the console."""
        counts, speed = metrics["counts"], metrics.get("speed")
        errors = ", ".join(
            f"{n} {kind.replace('_', ' ')}" for kind, n in metrics["errors"].items() if n
        )
        lines = [
            self.table(),
            f"Errors: {errors or 'none'}",
            f"Counts: {counts['found']} found for {counts['labelled']} ({counts['bias']:+.0%}); a "
            f"photo is off by {counts['mean_error']:.1f} on average",
        ]
        if speed:
            lines.append(
                f"Speed: {speed['latency_ms']:.1f} ms, {speed['fps']:.1f} FPS at {speed['imgsz']} "
                f"px and batch 1 on {speed['device']}"
            )
        return "\n".join(lines)
