"""The scores as an MMEngine metric."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric

from teabud_mm.annotations import LabelledImage
from teabud_mm.evaluation.report import Report
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.instances import NO_INSTANCES, Instances
from teabud_mm.registry import METRICS


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """Scores ``pred_instances`` against ``gt_instances``, both in the photo's own pixels.

    On the main process, ``report`` holds the latest pass in full. Its P, R and F1 hold at
    ``confidence``, or where F1 is best if that is None.
    """

    default_prefix = ""
    confidence: float | None = None
    report: Report | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            truth, found = (
                {key: sample[name][key].cpu().numpy() for key in sample[name]}
                for name in ("gt_instances", "pred_instances")
            )
            height, width = sample["ori_shape"]
            # These are copied, because a tensor from a loader worker keeps a file descriptor open.
            objects = Instances(truth["bboxes"].copy(), truth["labels"].copy())
            ignored = sample.get("ignored", NO_INSTANCES)
            image = LabelledImage(Path(sample["img_path"]), (width, height), objects, ignored)
            detections = Instances(found["bboxes"], found["labels"], found["scores"])
            self.results.append(ImageResult(image, detections))

    def compute_metrics(self, results: list[ImageResult]) -> dict:
        self.report = Report(list(results), self.dataset_meta["classes"], self.confidence)
        return self.report.summary()
