"""The weights that ship with the package, and the way from them to a new garden."""

import csv
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from teabud_mm.annotations import read_dataset
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.config_files import STARTER
from teabud_mm.engine import jobs
from teabud_mm.inference import open_checkpoint
from teabud_mm.runtime import Detector
from tests.helpers import assert_same_boxes, columns, read_json, run, write_canopy, write_video


def test_they_are_small_and_name_no_path():
    files = [path.read_bytes() for path in STARTER.iterdir()]
    assert sum(map(len, files)) < 8e6
    assert read_checkpoint("starter").meta.settings.data == "the data of starter.pth"
    assert run("selftest", "starter") == 0


def test_they_predict_without_torch(tmp_path):
    photo = write_canopy(tmp_path / "a.jpg", (320, 240))
    script = (
        "import sys; from teabud_mm.cli import main\n"
        "assert main(['predict', 'starter', sys.argv[1]]) == 0 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, photo], cwd=tmp_path, check=True)


def test_they_score_as_their_card_says_and_know_their_photos(real_data, tmp_path):
    tea = real_data / "tea_shoot_800"
    # This split's val photos are mostly among those that the starter weights trained on.
    jobs.test("teabud_edge", "starter", data=str(tea / "data.yaml"), work_dir=tmp_path)
    assert read_json(tmp_path / "metrics.json")["left_out_images"] == 23
    scores = jobs.test("teabud_edge", "starter", data=str(tea / "by_frame.yaml"), work_dir=tmp_path)
    assert scores["map50"] == pytest.approx(0.436, abs=0.003)
    photo = read_dataset(tea / "by_frame.yaml").splits["val"][0].path
    found = (
        Detector(model, confidence=0.1)(photo) for model in ("starter", open_checkpoint("starter"))
    )
    assert_same_boxes(*map(columns, found), above=0.2)


def test_sample_takes_the_sharpest_photo_of_each_stretch(small_run, tmp_path):
    for number in range(24):
        path = write_canopy(tmp_path / f"photos/{number:02d}.jpg", (128, 128), seed=100 + number)
        if number not in (3, 13, 20):
            cv2.imwrite(str(path), cv2.GaussianBlur(cv2.imread(str(path)), (0, 0), 2))
    model, out = small_run / "run/best.pth", tmp_path / "chosen"
    assert run("sample", tmp_path / "photos", out, "--count", 3, "--model", model) == 0
    labelled = read_dataset(out, ["train"], divide=False)
    assert [x.name for x in labelled.images] == ["001_03.jpg", "002_13.jpg", "003_20.jpg"]
    expected = Detector(open_checkpoint(model))(tmp_path / "photos/03.jpg")
    assert len(expected)
    np.testing.assert_allclose(labelled.images[0].objects.xyxy, expected.xyxy, atol=0.1)
    assert run("sample", tmp_path / "photos", out, "--model", model) == 2, "corrections are kept"


def test_from_a_video_to_an_adapted_model(small_run, small_config, tmp_path):
    model, out = small_run / "run/best.pth", tmp_path / "chosen"
    assert (
        run("sample", write_video(tmp_path / "row.avi", 40), out, "--count", 8, "--model", model)
        == 0
    )
    assert (
        run(
            "train", small_config, "--data", out, "--weights", model, "--work-dir", tmp_path / "run"
        )
        == 0
    )
    metrics = read_json(tmp_path / "run/metrics.json")
    assert metrics["recipe"] == "adapt"
    assert metrics["images"] >= 1


def test_predict_sums_by_folder_and_gives_a_density(small_run, tmp_path):
    for split in ("val", "test"):
        shutil.copytree(small_run / "data/images" / split, tmp_path / "photos" / split)
    out = tmp_path / "out"
    assert (
        run(
            "predict", small_run / "run/best.pth", tmp_path / "photos", "--out", out, "--area", 0.25
        )
        == 0
    )
    lines = list(map(json.loads, (out / "predictions.jsonl").read_text().splitlines()))
    rows = list(csv.DictReader((out / "summary.csv").read_text("utf-8-sig").splitlines()))
    counts = [
        sum(x["count"] for x in lines if Path(x["source"]).parent.name == name)
        for name in ("test", "val")
    ]
    assert [int(row["synthetic bud"]) for row in rows] == [*counts, sum(counts)]
    assert 0 < float(rows[0]["per_m2"]) == pytest.approx(counts[0] / (6 * 0.25), abs=0.01)


def test_the_tea_set_is_made_from_its_repository(real_data, tmp_path):
    tool = runpy.run_path(str(Path(__file__).parents[1] / "tools/make_tea_set.py"))
    tool["make_tea_set"](real_data / "tea_shoot_1280_raw", tmp_path / "tea")
    expected = read_dataset(real_data / "tea_shoot_800/by_frame.yaml")
    known = {
        x.name.partition("_jpg.rf.")[0]: (split, x.size_wh, len(x.objects))
        for split, own in expected.splits.items()
        for x in own
    }
    made = read_dataset(tmp_path / "tea")
    assert len(made.images) == 24
    for split, images in made.splits.items():
        assert all(known[x.path.stem] == (split, x.size_wh, len(x.objects)) for x in images)
    val = {name for name, (split, *_) in known.items() if split == "val"}
    assert val == {name for name in known if name.startswith(tool["VAL_FRAMES"])}
