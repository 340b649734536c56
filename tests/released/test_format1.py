"""Files that release 0.2.0 wrote must open whole in every later release. Never rewrite them.

format1/ holds a small run with a MERCA block on synthetic pictures, two bundles of it, and the
scores and predictions that 0.2.0 gave.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import assert_same_boxes, read_json, run

VAL = "data/golden_bud/images/val"


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "copy"))


def assert_same_predictions(model):
    assert run("predict", model, VAL, "--out", "out") == 0
    now, then = (
        Path(x).read_text().splitlines() for x in ("out/predictions.jsonl", "predictions.jsonl")
    )
    for lines in zip(now, then, strict=True):
        found = [json.loads(line) for line in lines]
        # A box that lies exactly on the threshold may fall on either side of it.
        columns = [(np.array(x["xyxy"]), x["confidence"], x["class_id"]) for x in found]
        assert_same_boxes(*columns, above=0.345)


@pytest.mark.parametrize("model", ["run/best.pth", "run/last.pth", "bundle_raw", "bundle_end2end"])
def test_predict(model):
    assert_same_predictions(model)


@pytest.mark.parametrize("bundle", ["bundle_raw", "bundle_end2end"])
def test_selftest(bundle):
    assert run("selftest", bundle) == 0


def test_scores_and_the_photos_that_it_saw():
    for kind, suffix in (("images", "jpg"), ("labels", "txt")):
        folder = Path("data/golden_bud", kind)
        shutil.move(folder / f"train/synthetic_0009.{suffix}", folder / "val")
    assert run("test", "run/config.py", "run/best.pth") == 0
    now, then = (read_json(Path(x, "metrics.json")) for x in ("run/best_on_val", "run"))
    assert (now["images"], now["left_out_images"]) == (6, 1)
    for key in ("map50", "map50_95", "confidence", "ultralytics83/map50"):
        assert now[key] == pytest.approx(then[key], abs=1e-4)


def test_resume():
    before = Path("run/history.csv").read_text()
    assert run("train", "run/config.py", "--resume", "run/last.pth", "--epochs", 82) == 0
    after = Path("run/history.csv").read_text()
    assert after.startswith(before)
    assert len(after.splitlines()) == 1 + 82
    assert read_json(Path("run/metrics.json"))["map50"] > 0.9


def test_deploy():
    assert (
        run("deploy", "onnxruntime_raw", "run/config.py", "run/best.pth", "--work-dir", "new") == 0
    )
    assert_same_predictions("new")


def test_fine_tune_and_publish():
    assert run("publish", "run/best.pth", "shared.pth") == 0
    options = ["--weights", "shared.pth", "--epochs", 1, "--work-dir", "tuned"]
    assert run("train", "run/config.py", *options) == 0
    assert read_json(Path("tuned/metrics.json"))["map50"] > 0.5
