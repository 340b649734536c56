import csv
import json
import shutil

import cv2
import numpy as np
import pytest

from teabud_mm.annotations import read_dataset
from teabud_mm.checkpoints.format import read_checkpoint, write_checkpoint
from teabud_mm.cli import main
from teabud_mm.runtime.writers import as_text
from tests.helpers import assert_same_boxes, write_canopy, write_video

EVERYTHING = ["--save", "jsonl", "csv", "yolo", "drawn"]


def predict(model, *arguments, out, status=0):
    assert main(["predict", str(model), *map(str, arguments), "--out", str(out)]) == status
    if status < 2:
        return list(map(json.loads, (out / "predictions.jsonl").read_text().splitlines()))


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def boxes(line):
    return np.array(line["xyxy"]), line["confidence"], line["class_id"]


def test_namesakes_and_damaged_files(bundle, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=row 1/a.jpg", "=row 1/a.png", "=row 1/classes.jpg", "茶/A.JPG", "茶/a.jpg"]
    photos = [write_canopy(tmp_path / name, (120, 96), seed) for seed, name in enumerate(names)]
    (tmp_path / "茶/cut.jpg").write_bytes(photos[0].read_bytes()[:2000])
    out = tmp_path / "茶/out"
    for _ in range(3):  # The later runs must take no drawn picture for a photo.
        lines = predict(bundle, "=row 1", "茶", *EVERYTHING, out=out, status=1)
        assert "cut.jpg" in capsys.readouterr().err
        assert [line["source"] for line in lines] == names
    assert len(list(out.glob("earlier_*/predictions.jsonl"))) == 2
    for kind, count in (("drawn/*/*.jpg", 5), ("yolo_labels/*/*.txt", 5)):
        assert len({path.read_bytes() for path in out.glob(kind)}) == count
        assert len({str(path).lower() for path in out.glob(kind)}) == count

    counts, rows = table(out / "counts.csv"), table(out / "boxes.csv")
    assert [int(row["count"]) for row in counts] == [len(line["xyxy"]) for line in lines]
    assert rows[0]["source"] == "'=row 1/a.jpg"
    x1, y1, x2, y2 = lines[0]["xyxy"][0]
    centre = float(rows[0]["centre_x"]), float(rows[0]["centre_y"])
    assert centre == pytest.approx(((x1 + x2) / 2, (y1 + y2) / 2), abs=0.06)


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", " =a", "\ta", "007", "1-2", "1e5"])
def test_names_stay_text(name):
    assert as_text(name) == f"'{name}"
    assert as_text(f"bud {name}") == f"bud {name}"
    assert as_text("001.jpg") == "001.jpg"


def test_yolo_labels_read_back_as_the_boxes(bundle, tmp_path):
    write_canopy(tmp_path / "photos/a.jpg", (150, 200), orientation=6)
    (line,) = predict(bundle, tmp_path / "pho*/*.jpg", *EVERYTHING, out=tmp_path / "out")
    shutil.copytree(tmp_path / "out/yolo_labels", tmp_path / "photos", dirs_exist_ok=True)
    labelled = read_dataset(tmp_path / "photos", ["train"], divide=False)
    assert labelled.classes == ("synthetic bud",)
    np.testing.assert_allclose(labelled.images[0].objects.xyxy, line["xyxy"], atol=0.02)
    assert cv2.imread(str(tmp_path / "out/drawn/a.jpg")).shape == (200, 150, 3)


def test_videos(bundle, tmp_path, capsys):
    video = write_video(tmp_path / "a.avi", 12, fps=10)
    lines = predict(bundle, video, out=tmp_path / "out")
    assert [line["frame"] for line in lines] == list(range(12))
    drawn = cv2.VideoCapture(str(tmp_path / "out/drawn/a.mp4"))
    assert (drawn.get(cv2.CAP_PROP_FRAME_COUNT), drawn.get(cv2.CAP_PROP_FPS)) == (12, 10)
    assert len(predict(bundle, video, "--limit", 3, out=tmp_path / "out")) == 3

    (tmp_path / "cut.avi").write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    (tmp_path / "empty.mp4").touch()
    lines = predict(
        bundle, tmp_path / "empty.mp4", tmp_path / "*.avi", out=tmp_path / "out", status=1
    )
    assert 12 < len(lines) < 24
    errors = capsys.readouterr().err
    assert "cut.avi: is cut short" in errors
    assert "empty.mp4: is not a readable video" in errors


@pytest.mark.parametrize("name", ["yolo_lmtb", "tsf_net"])
def test_a_checkpoint_alone_gives_its_bundles_boxes(trained, deployed, tmp_path, name):
    photo, alone = write_canopy(tmp_path / "a.jpg", (400, 300)), tmp_path / "alone.pth"
    shutil.copy(trained(name), alone)
    (expected,) = predict(deployed("onnxruntime_raw", name), photo, out=tmp_path / "bundle")
    (actual,) = predict(alone, photo, out=tmp_path / "checkpoint")
    assert actual["count"] == expected["count"]
    assert_same_boxes(boxes(actual), boxes(expected))


@pytest.mark.parametrize(
    "change",
    [
        lambda model, path: model["backbone"]["tail"].append(dict(type="os.mkdir", path=path)),
        lambda model, path: model["neck"].update(
            block=dict(type="teabud_mm.Conv", activation="os.abort")
        ),
        lambda model, path: model["test_cfg"]["nms"].update(
            type=f"__import__('os').mkdir({path!r})"
        ),
    ],
)
def test_a_checkpoint_cannot_name_code_to_run(tiny_run, tmp_path, capsys, change):
    checkpoint = read_checkpoint(tiny_run / "best.pth").to_dict()
    change(checkpoint["meta"]["model"], str(tmp_path / "ran"))
    write_checkpoint(checkpoint, tmp_path / "a.pth")
    photo = write_canopy(tmp_path / "a.jpg", (64, 64))
    predict(tmp_path / "a.pth", photo, out=tmp_path / "out", status=2)
    assert "not one of our parts" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()
    assert (
        len(
            predict(
                tmp_path / "a.pth", photo, "--config", tiny_run / "config.py", out=tmp_path / "out"
            )
        )
        == 1
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jpg"], "nothing matches"),
        (["."], "holds no photos"),
        (["0", "1"], "the only source"),
        ([".", "--imgsz", "64"], "for checkpoints"),
        ([".", "--tile-scale", "0"], "needs a scale"),
    ],
)
def test_mistakes(bundle, tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    predict(bundle, *arguments, out=tmp_path / "out", status=2)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
