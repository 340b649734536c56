"""``predict`` reads each file once, names what it cannot read, and counts each object once."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from teabud_mm.runtime import Detector
from tests.helpers import contents, run, write_canopy, write_video


def predict(model, source, out, *options, status=0):
    assert run("predict", model, source, "--out", out, *options) == status
    return list(map(json.loads, (out / "predictions.jsonl").read_text().splitlines()))


@pytest.fixture(scope="module")
def undecided(small_run, tmp_path_factory):
    """A model of three classes that fires for all of them on every bud, most for the second."""
    content = torch.load(small_run / "run/best.pth")
    for name, tensor in content["state_dict"].items():
        if "cls_preds" in name:
            offsets = torch.tensor([-0.2, 0, -0.1]) if tensor.ndim == 1 else 0
            content["state_dict"][name] = torch.cat([tensor] * 3) + offsets
    content["meta"]["dataset_meta"]["classes"] = ("bud", "one leaf", "two leaves")
    path = tmp_path_factory.mktemp("undecided") / "model.pth"
    torch.save(content, path)
    return path


@pytest.mark.parametrize("options", [[], ["--tile-scale", 0.75]])
def test_an_object_gets_one_box_with_its_best_class(small_run, undecided, tmp_path, options):
    photos = small_run / "data/images/val"
    expected = predict(small_run / "run/best.pth", photos, tmp_path / "one", *options)
    lines = predict(undecided, photos, tmp_path / "three", *options)
    assert [x["count"] for x in lines] == [x["count"] for x in expected]
    assert {name for line in lines for name in line["class_name"]} == {"one leaf"}


@pytest.mark.parametrize("kind", ["onnxruntime_raw", "onnxruntime_end2end"])
def test_a_bundle_does_too_and_scoring_keeps_its_rules(
    small_run, small_config, undecided, tmp_path, kind
):
    data = ["--data", tmp_path / "data.yaml", "--work-dir", tmp_path / "bundle", "--tolerance", 100]
    (tmp_path / "data.yaml").write_text(f"val: {small_run}/data/images/val\nnames: [bud]")
    assert run("deploy", kind, small_config, undecided, *data) == 0
    report = json.loads((tmp_path / "bundle/report.json").read_text())
    assert report["map"]["onnxruntime"]["map50"] > 0.5  # Its weakest class still counts.
    photo = small_run / "data/images/val/val_00.jpg"
    assert set(Detector(tmp_path / "bundle", 0.1)(photo).class_id) == {1}
    assert set(Detector(tmp_path / "bundle", 0.1, per_class=True)(photo).class_id) == {0, 1, 2}


def test_a_folder_gives_all_its_pictures_or_names_them(bundle, tmp_path, capsys):
    import pillow_heif

    photo = Image.open(write_canopy(tmp_path / "in/a.jpg", (96, 96)))
    photo.save(tmp_path / "in/b.avif", quality=95)
    pillow_heif.from_pillow(photo).save(tmp_path / "in/c.HEIC", quality=95)
    photo.save(tmp_path / "in/d.gif")
    for name in ("a.dng", "e.dng"):  # The first is the same photo as a.jpg.
        photo.save(tmp_path / "in" / name, "TIFF")
    write_video(tmp_path / "in/f.avi", 2)
    lines = predict(bundle, tmp_path / "in", tmp_path / "out", status=1)
    assert [x["source"].rpartition("/")[2] for x in lines] == [
        "a.jpg",
        "b.avif",
        "c.HEIC",
        "f.avi",
        "f.avi",
    ]
    assert np.ptp([x["count"] for x in lines[:3]]) <= 1 < lines[0]["count"]
    errors = capsys.readouterr().err
    assert [name in errors for name in ("d.gif", "e.dng", "a.dng")] == [True, True, False]


@pytest.mark.parametrize("pattern", ["", "**/*.jpg", "**"])
def test_earlier_drawings_are_no_photos(bundle, tmp_path, pattern):
    write_canopy(tmp_path / "a.jpg", (96, 96))
    for out in ("run0", "run1", "run0", "run1"):
        assert len(predict(bundle, tmp_path / pattern, tmp_path / out)) == 1


def test_the_users_folders_are_not_taken_for_ours(bundle, tmp_path):
    for seed, name in enumerate(["a.jpg", "earlier_flush/b.jpg", "drawn/c.jpg"]):
        write_canopy(tmp_path / name, (96, 96), seed)
    before = contents(tmp_path)
    assert run("predict", bundle, tmp_path, "--out", tmp_path) == 2
    for _ in range(2):
        assert len(predict(bundle, tmp_path, tmp_path, "--save", "jsonl")) == 3
    assert before.items() <= contents(tmp_path).items()


@pytest.mark.parametrize("pattern", ["", "**/*.jpg", "*/*/*.jpg"])
def test_a_loop_of_links_counts_a_photo_once(bundle, tmp_path, pattern):
    write_canopy(tmp_path / "in/a.jpg", (96, 96))
    (tmp_path / "in/again").symlink_to(".")
    assert len(predict(bundle, tmp_path / "in" / pattern, tmp_path / "out")) == 1
