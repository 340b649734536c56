"""Time of COCO's protocol in three libraries, on 500 synthetic images with 300 detections each."""

import contextlib
import copy
import io
from functools import partial
from pathlib import Path

import faster_coco_eval
import hotcoco
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.timing import median_seconds
from teabud_mm.annotations import LabelledImage
from teabud_mm.evaluation.coco import detection_rows, ground_truth
from teabud_mm.evaluation.report import Report
from teabud_mm.evaluation.results import ImageResult
from tests.helpers import random_boxes

CLASSES = ["bud", "leaf", "shoot"]


def pycocotools_set(dataset: dict) -> COCO:
    truth = COCO()
    truth.dataset = dataset
    truth.createIndex()
    return truth


LIBRARIES = {
    "hotcoco": (hotcoco.COCO, hotcoco.COCOeval),
    "faster-coco-eval": (faster_coco_eval.COCO, faster_coco_eval.COCOeval_faster),
    "pycocotools": (pycocotools_set, COCOeval),
}


def random_result(rng: np.random.Generator) -> ImageResult:
    truth, class_id = random_boxes(rng, 70, 1280, (10, 150)), rng.integers(3, size=70)
    picks = rng.integers(70, size=300)
    image = LabelledImage(Path("synthetic.jpg"), (1280, 1280), truth, class_id)
    found = truth[picks] + rng.uniform(-5, 5, (300, 4))
    return ImageResult(image, found, rng.uniform(size=300), class_id[picks])


def main() -> None:
    rng = np.random.default_rng(0)
    results = [random_result(rng) for _ in range(500)]
    dataset, rows = ground_truth(results, CLASSES).dataset | dict(info={}), detection_rows(results)
    scores = {}

    def with_library(name: str) -> None:
        make_set, make_evaluation = LIBRARIES[name]
        with contextlib.redirect_stdout(io.StringIO()):
            truth = make_set(copy.copy(dataset))
            evaluation = make_evaluation(truth, truth.loadRes(rows), "bbox")
            params = evaluation.params
            params.maxDets = [300]
            evaluation.params = params
            evaluation.evaluate()
            evaluation.accumulate()
        scores[name] = evaluation.eval["precision"][..., 0, 0].mean()

    def whole_report() -> None:
        scores["teabud_mm, both protocols"] = Report(results, CLASSES).summary()["map50_95"]

    contenders = {name: partial(with_library, name) for name in LIBRARIES}
    contenders["teabud_mm, both protocols"] = whole_report
    for name, seconds in median_seconds(contenders, rounds=3).items():
        print(f"  {name:<28}{seconds:7.2f} s, mAP50-95 {scores[name]:.6f}")


if __name__ == "__main__":
    main()
