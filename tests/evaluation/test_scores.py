import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from ultralytics.engine.validator import BaseValidator
from ultralytics.utils.metrics import ap_per_class, box_iou

from benchmarks.inputs import random_boxes
from teabud_mm.annotations import LabelledImage
from teabud_mm.evaluation.report import Report
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.evaluation.visdrone import outside_ignored_regions
from teabud_mm.instances import Instances
from tests.helpers import write_photo


def result(truth, found, confidence, truth_class=None, found_class=None, path=Path("a.jpg")):
    truth, found = (np.array(boxes, np.float32).reshape(-1, 4) for boxes in (truth, found))
    truth_class = np.zeros(len(truth), int) if truth_class is None else np.array(truth_class)
    found_class = np.zeros(len(found), int) if found_class is None else np.array(found_class)
    image = LabelledImage(path, (640, 640), Instances(truth, truth_class))
    return ImageResult(image, Instances(found, found_class, np.array(confidence, np.float32)))


def grid(count):
    corners = np.array([divmod(index, 30) for index in range(count)]) * 20
    return np.hstack([corners, corners + 15])


def noisy_results(seed, path=Path("a.jpg")):
    """Crowded images with shifted, repeated, missed and mislabelled detections."""
    rng, results = np.random.default_rng(seed), []
    for count in (0, 1, 12, 60, 130):
        truth, classes = random_boxes(rng, count, 640, (10, 130)), rng.integers(3, size=count)
        picks = rng.integers(max(count, 1), size=2 * count)
        shifted = truth[picks] + rng.uniform(-4, 4, (len(picks), 4))
        found = np.vstack([shifted, random_boxes(rng, 9, 640, (10, 130))])
        found_class = np.r_[classes[picks], rng.integers(4, size=9)]
        found_class[::11] = 1
        confidence = np.sort(rng.uniform(size=len(found)))[::-1]
        results.append(result(truth, found, confidence, classes, found_class, path))
    return results


@pytest.mark.parametrize("count", [2, 200, 700])
def test_perfect_boxes_score_1_however_many(count):
    report = Report([result(grid(count), grid(count), np.linspace(0.9, 0.5, count))], ["bud"])
    assert report.coco.summary() == dict(precision=1, recall=1, f1=1, map50=1, map50_95=1)
    if count <= 300:
        assert report.papers.summary()["map50_95"] == pytest.approx(0.995)


def test_no_detections_score_0():
    assert set(Report([result(grid(3), [], [])], ["bud"]).summary().values()) == {0}


def test_by_hand():
    """Four buds. By falling confidence: a hit, a miss, a hit and two misses."""
    found = [*grid(1), [300, 300, 320, 320], grid(2)[1], [400, 400, 420, 420], [500, 0, 520, 20]]
    report = Report([result(grid(4), found, [0.9, 0.8, 0.7, 0.6, 0.5])], ["bud", "unused"])
    details = report.details()
    # Precision is 1 at the 26 recalls up to 0.25, and 2/3 at the 25 up to 0.5.
    assert details["map50"] == pytest.approx((26 + 25 * 2 / 3) / 101)
    expected = dict(precision=2 / 3, recall=1 / 2, f1=4 / 7, confidence=0.7)
    assert {key: details[key] for key in expected} == pytest.approx(expected)
    # The papers' protocol adds a triangle from (0.5, 0.4) to (1, 0).
    assert details["ultralytics83/map50"] == pytest.approx(1 / 4 + 1 / 6 + 0.1, abs=0.005)
    assert details["per_class"]["unused"]["map50"] is None
    assert details["by_size"]["large"] == dict(map50=None, map50_95=None)


@pytest.mark.parametrize("seed", range(5))
def test_equals_ultralytics_8_3(seed):
    results = noisy_results(seed)
    validator = SimpleNamespace(iouv=torch.linspace(0.5, 0.95, 10))
    correct = [
        BaseValidator.match_predictions(
            validator,
            torch.tensor(r.found.class_id),
            torch.tensor(r.truth.objects.class_id),
            box_iou(torch.tensor(r.truth.objects.xyxy), torch.tensor(r.found.xyxy)),
        ).numpy()
        for r in results
    ]
    columns = [(r.found.confidence, r.found.class_id, r.truth.objects.class_id) for r in results]
    expected = ap_per_class(np.vstack(correct), *map(np.concatenate, zip(*columns, strict=True)))
    scores = Report(results, "abcd").papers
    np.testing.assert_allclose(scores.precision[:3], expected[2], atol=1e-6)
    np.testing.assert_allclose(scores.recall[:3], expected[3], atol=1e-6)
    np.testing.assert_allclose(scores.ap[:3], expected[5], atol=1e-6)


@pytest.mark.parametrize("seed", range(2))
def test_pycocotools_gives_the_same_scores_from_the_written_files(tmp_path, seed):
    classes = ["$\\bad{$", "_leaf", "芽", "unused"]
    Report(noisy_results(seed, write_photo(tmp_path / "a.jpg")), classes).write(tmp_path, {})
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    truth = COCO(tmp_path / "ground_truth.json")
    evaluation = COCOeval(truth, truth.loadRes(str(tmp_path / "predictions.json")), "bbox")
    evaluation.params.maxDets = [1000]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, :3, :, 0]

    assert metrics["map50_95"] == pytest.approx(precision[..., 0].mean())
    assert metrics["map50"] == pytest.approx(precision[0, ..., 0].mean())
    for index, name in enumerate(classes[:3]):
        assert metrics["per_class"][name]["map50"] == pytest.approx(
            precision[0, :, index, 0].mean()
        )
    for index, size in enumerate(("small", "medium", "large"), 1):
        known = precision[..., index][precision[..., index] >= 0]
        assert metrics["by_size"][size]["map50_95"] == pytest.approx(known.mean())
    for picture in ("pr_curve.png", "f1_curve.png", "predictions.jpg"):
        assert np.asarray(Image.open(tmp_path / picture)).std() > 10


def ignoring(base, boxes, class_id):
    ignored = Instances(np.array(boxes, np.float32), np.array(class_id))
    return replace(base, truth=replace(base.truth, ignored=ignored))


def test_visdrone_rule_by_hand():
    """Two regions cover 30% each of one label and of a false detection, and 40% of another."""
    kept, covered, partly = [0, 0, 10, 10], [100, 0, 110, 10], [106, 20, 116, 30]
    regions = [[90, 0, 103, 15], [107, 0, 120, 15], [100, 0, 102, 15], [100, 20, 110, 30]]
    found = [[100, 8, 110, 15], kept, partly]
    base = result([kept, covered, partly], found, [0.9, 0.8, 0.7])
    scores = Report([ignoring(base, regions, [-1] * 4)], ["car"]).summary()
    assert (scores["precision"], scores["recall"]) == pytest.approx((2 / 3, 2 / 3))
    assert (scores["visdrone/precision"], scores["visdrone/recall"], scores["visdrone/map50"]) == (
        1,
        1,
        1,
    )
    assert "visdrone/map50" not in Report([base], ["car"]).summary()


@pytest.mark.parametrize("seed", range(3))
def test_visdrone_rule_equals_a_pixel_mask(seed):
    rng = np.random.default_rng(seed)
    regions, boxes = (
        random_boxes(rng, n, 200, sizes).round() for n, sizes in ((9, (20, 80)), (200, (3, 60)))
    )
    mask = np.zeros((200, 200))
    for x1, y1, x2, y2 in regions.astype(int):
        mask[y1:y2, x1:x2] = 1
    shares = np.array([mask[y1:y2, x1:x2].mean() for x1, y1, x2, y2 in boxes.astype(int)])
    outside = outside_ignored_regions(
        ignoring(result(boxes, boxes, np.ones(200)), regions, [-1] * 9)
    )
    assert (
        outside.found.xyxy.tolist()
        == outside.truth.objects.xyxy.tolist()
        == boxes[shares < 0.5].tolist()
    )


def test_a_detection_in_a_crowd_is_neither_right_nor_wrong():
    base = result(grid(1), [[310, 310, 320, 320], *grid(1)], [0.9, 0.8])
    report = Report([ignoring(base, [[300, 300, 400, 400]], [0])], ["bud"])
    assert list(report.coco.summary().values()) == pytest.approx([1] * 5)
