"""Our metric beside MMDetection's CocoMetric, with 300 synthetic detections in each image.

The labels are those of a folder of VisDrone annotations, or else synthetic too.
"""

import argparse
import contextlib
import io
from pathlib import Path

import numpy as np
import torch

from benchmarks.inputs import random_boxes
from benchmarks.timing import median_seconds
from teabud_mm.evaluation.metric import DetectionMetric

from mmdet.evaluation import CocoMetric  # isort: skip

DETECTIONS = 300


def read_labels(folder: Path | None, rng: np.random.Generator) -> list[tuple]:
    if not folder:
        return [
            (random_boxes(rng, 70, 1280, (10, 150)), rng.integers(10, size=70)) for _ in range(548)
        ]
    tables = (
        np.loadtxt(x, delimiter=",", usecols=range(6), ndmin=2)
        for x in sorted(folder.glob("*.txt"))
    )
    objects = (rows[(rows[:, 5] >= 1) & (rows[:, 5] <= 10)] for rows in tables)
    return [(np.hstack([x[:, :2], x[:, :2] + x[:, 2:4]]), x[:, 5].astype(int) - 1) for x in objects]


def sample(number: int, xyxy: np.ndarray, class_id: np.ndarray, rng: np.random.Generator) -> dict:
    picks = rng.integers(len(xyxy), size=DETECTIONS)
    sizes = np.tile(xyxy[picks, 2:] - xyxy[picks, :2], 2)
    found = xyxy[picks] + sizes * rng.uniform(-0.15, 0.15, (DETECTIONS, 4))
    return dict(
        img_id=number + 1,
        img_path=f"{number}.jpg",
        ori_shape=(2000, 2000),
        instances=[
            dict(bbox=x, bbox_label=c)
            for x, c in zip(xyxy.tolist(), class_id.tolist(), strict=True)
        ],
        gt_instances=dict(bboxes=torch.tensor(xyxy).float(), labels=torch.tensor(class_id)),
        pred_instances=dict(
            bboxes=torch.tensor(found).float(),
            scores=torch.tensor(rng.uniform(size=DETECTIONS)).float(),
            labels=torch.tensor(class_id[picks]),
        ),
    )


def main(folder: Path | None) -> None:
    rng = np.random.default_rng(0)
    samples = [
        sample(number, *labels, rng) for number, labels in enumerate(read_labels(folder, rng))
    ]
    scores = {}

    def run(name: str, metric) -> None:
        metric.dataset_meta = dict(classes=[f"class {index}" for index in range(10)])
        with contextlib.redirect_stdout(io.StringIO()):
            metric.process({}, samples)
            scores[name] = metric.evaluate(len(samples))

    # CocoMetric takes mAP50 at its last cap, and mAP50-95 only ever at 100.
    contenders = {
        "teabud_mm": lambda: run("teabud_mm", DetectionMetric()),
        "CocoMetric": lambda: run("CocoMetric", CocoMetric(proposal_nums=(1, 100, DETECTIONS))),
    }
    for name, seconds in median_seconds(contenders, rounds=1).items():
        shown = {
            key: value for key, value in scores[name].items() if "50" in key and "83" not in key
        }
        print(f"  {name:<12}{seconds:7.2f} s for {len(samples)} images: {shown}")

    for one in samples:  # At most 100 of a class, so that its cap changes nothing.
        one["pred_instances"] = {key: values[:100] for key, values in one["pred_instances"].items()}
    for work in contenders.values():
        work()
    print(
        "  With 100 detections, mAP50-95:",
        scores["teabud_mm"]["map50_95"],
        scores["CocoMetric"]["coco/bbox_mAP"],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", nargs="?", type=Path)
    main(parser.parse_args().annotations)
