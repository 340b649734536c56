"""No command scores a photo that its model has trained on, or tunes a threshold on test."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import box_iou

from tests.helpers import read_json, run, scored_photos

VAL = {f"val_0{n}.jpg" for n in range(6)}
DISGUISES = dict(
    comment=lambda photo: (photo, dict(comment="holiday", quality="keep")),
    saved_again=lambda photo: (photo, dict(quality=60)),
    enlarged=lambda photo: (photo.resize((300, 300), Image.BICUBIC), {}),
    turned=lambda photo: (photo.transpose(Image.ROTATE_90), {}),
    mirrored=lambda photo: (photo.transpose(Image.FLIP_LEFT_RIGHT), {}),
)


@pytest.fixture
def data(small_run, tmp_path):
    return shutil.copytree(small_run / "data", tmp_path / "data")


def move(data, stem, split, copy=False):
    for kind, suffix in (("images", "jpg"), ("labels", "txt")):
        (source,) = data.glob(f"{kind}/*/{stem}.{suffix}")
        (shutil.copy if copy else shutil.move)(source, data / kind / split)


def score(checkpoint, config, out, *options):
    assert run("test", config, checkpoint, "--work-dir", out, *options) == 0
    return read_json(out / "metrics.json")


def test_a_checkpoint_alone_knows_its_photos_by_their_pixels(
    small_run, small_config, data, tmp_path
):
    assert run("publish", small_run / "run/best.pth", tmp_path / "alone.pth") == 0
    for number, disguise in enumerate(DISGUISES.values()):
        move(data, f"train_0{number}", "val")
        picture, options = disguise(
            Image.open(small_run / f"data/images/train/train_0{number}.jpg")
        )
        picture.save(data / f"images/val/train_0{number}.jpg", **options)
    metrics = score(tmp_path / "alone.pth", small_config, tmp_path / "out", "--data", data)
    assert scored_photos(tmp_path / "out") == VAL
    assert (metrics["images"], metrics["left_out_images"]) == (6, 5)
    assert metrics["map50"] == pytest.approx(
        read_json(small_run / "run/metrics.json")["map50"], 0.02
    )
    assert metrics["as_given/map50"] != metrics["map50"]

    bundle = ["--data", data, "--work-dir", tmp_path / "bundle"]
    assert run("deploy", "onnxruntime_raw", small_config, tmp_path / "alone.pth", *bundle) == 0
    report = read_json(tmp_path / "bundle/report.json")
    assert (report["val_images"], report["left_out_images"]) == (6, 5)


def test_if_every_photo_was_trained_on_that_is_an_error(
    small_run, small_config, data, tmp_path, capsys
):
    (data / "data.yaml").write_text("train: images/val\nval: images/train\nnames: [synthetic bud]")
    rest = [
        small_config,
        small_run / "run/best.pth",
        "--data",
        data,
        "--work-dir",
        tmp_path / "out",
    ]
    for command in (["test"], ["deploy", "onnxruntime_raw"]):
        assert run(*command, *rest) == 2
        assert "16 of the 16 val photos" in capsys.readouterr().err
    assert run("test", *rest, "--allow-leaks") == 0
    assert read_json(tmp_path / "out/metrics.json")["leaked_val_images"] == 16


def test_tiles_and_their_photos_know_each_other(small_run, small_config, tmp_path):
    assert (
        run("split", small_run / "data", tmp_path / "tiles", "--tile", 64, "--ratios", "1:1") == 0
    )
    score(small_run / "run/best.pth", small_config, tmp_path / "a", "--data", tmp_path / "tiles")
    assert {name.split("_")[1] for name in scored_photos(tmp_path / "a")} == {"val", "test"}

    assert (
        run("train", small_config, "--data", tmp_path / "tiles", "--work-dir", tmp_path / "b") == 0
    )
    tiled = {x.name[7:15] for x in tmp_path.glob("tiles/images/train/*_val_*")}
    score(tmp_path / "b/best.pth", small_config, tmp_path / "c", "--data", small_run / "data")
    assert scored_photos(tmp_path / "c") == VAL - {f"{x[:6]}.jpg" for x in tiled} != VAL


@pytest.mark.parametrize("how", ["--weights", "--resume", "init_cfg"])
def test_a_run_remembers_what_its_ancestors_saw(small_run, small_config, data, tmp_path, how):
    for stem in ("train_00", "train_01"):
        move(data, stem, "val")
    last = small_run / "run/last.pth"
    start = [how, last, "--epochs", 41 if how == "--resume" else 1]
    if how == "init_cfg":
        settings = dict(type="Pretrained", checkpoint=last, prefix="backbone.")
        start = ["--cfg-options", *(f"model.backbone.init_cfg.{x}={settings[x]}" for x in settings)]
    assert run("train", small_config, "--data", data, "--work-dir", tmp_path / "child", *start) == 0
    assert scored_photos(tmp_path / "child") == VAL
    score(tmp_path / "child/best.pth", small_config, tmp_path / "out")
    assert scored_photos(tmp_path / "out") == VAL


@pytest.mark.parametrize("how", ["--weights", "--resume"])
def test_photos_added_to_an_unsplit_folder(small_run, small_config, tmp_path, how):
    def add(split):
        for file in small_run.glob(f"data/*/{split}/*"):
            shutil.copy(file, tmp_path / "photos")

    (tmp_path / "photos").mkdir()
    add("train")
    command = ["train", small_config, "--data", tmp_path / "photos", "--work-dir", tmp_path / "run"]
    assert run(*command) == 0
    trained = {f"train_{n:02d}.jpg" for n in range(16)} - scored_photos(tmp_path / "run")
    for file in small_run.glob(
        "data/*/[tv][ea]*/*"
    ):  # They sort first, so the old val is not last.
        shutil.copy(file, tmp_path / "photos" / f"a_{file.name}")
    assert run(*command, how, tmp_path / "run/last.pth", "--epochs", 2) == 0
    assert len(scored_photos(tmp_path / "run")) >= 4
    assert not scored_photos(tmp_path / "run") & trained


def test_a_leaky_val_split_chooses_and_scores_by_its_clean_photos(
    small_run, small_config, data, tmp_path
):
    for number in range(3):
        move(data, f"train_0{number}", "val", copy=True)
    options = ["--data", data, "--epochs", 40, "--work-dir", tmp_path / "run"]
    assert run("train", small_config, *options) == 0
    metrics, clean = (read_json(x / "run/metrics.json") for x in (tmp_path, small_run))
    assert scored_photos(tmp_path / "run") == VAL
    assert metrics["map50_95"] == pytest.approx(clean["map50_95"], abs=0.03)
    last_row = (tmp_path / "run/history.csv").read_text().split()[-1].split(",")
    assert float(last_row[8]) == pytest.approx(metrics["map50_95"])
    as_given = score(tmp_path / "run/best.pth", small_config, tmp_path / "out", "--allow-leaks")
    assert as_given["images"] == 9
    for key in ("map50_95", "ultralytics83/map50_95"):
        assert metrics[f"as_given/{key}"] == pytest.approx(as_given[key], abs=1e-3)


def test_real_tea_tiles(real_data, small_config, tmp_path, capsys):
    tea = real_data / "tea_shoot_800"
    command = ["train", small_config, "--single-class", "--batch", 32, "--work-dir", tmp_path]
    assert run(*command, "--data", tea / "data.yaml") == 2
    assert "32 of the 36 val photos" in (error := capsys.readouterr().err)
    assert "teabud split" in error
    assert not (tmp_path / "last.pth").exists()

    assert run(*command, "--data", tea / "by_frame.yaml") == 0
    assert read_json(tmp_path / "metrics.json")["images"] == 45
    metrics = score(
        tmp_path / "best.pth", small_config, tmp_path / "out", "--data", tea / "data.yaml"
    )
    assert (metrics["images"], metrics["left_out_images"]) == (13, 23)


def test_the_test_split_is_scored_at_the_threshold_that_predict_uses(
    small_run, small_config, tmp_path
):
    best = small_run / "run/best.pth"
    metrics = score(best, small_config, tmp_path / "a", "--split", "test")
    assert metrics["confidence"] == torch.load(best)["meta"]["confidence"]
    metrics = score(best, small_config, tmp_path / "b", "--split", "test", "--confidence", 0.1)
    assert metrics["confidence"] == 0.1

    def corners(entries, image):
        xywh = torch.tensor([x["bbox"] for x in entries if x["image_id"] == image]).view(-1, 4)
        return torch.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])

    found = [x for x in read_json(tmp_path / "b/predictions.json") if x["score"] >= 0.1]
    truth = read_json(tmp_path / "b/ground_truth.json")["annotations"]
    # The synthetic buds lie apart, so a label is found if any box overlaps it by half.
    hits = np.sum(
        [(box_iou(corners(truth, n), corners(found, n)) >= 0.5).any(1).sum() for n in range(1, 7)]
    )
    assert (metrics["precision"], metrics["recall"]) == pytest.approx(
        (hits / len(found), hits / len(truth))
    )


def test_a_resumed_run_does_not_compare_epochs_across_val_splits(
    small_run, small_config, data, tmp_path
):
    folder = shutil.copytree(small_run / "run", tmp_path / "run")
    for label in data.glob("labels/val/*"):  # No epoch can score as well on these as before.
        label.write_text("0 .5 .5 .9 .9\n" + label.read_text().splitlines()[0])
    assert (
        run("train", small_config, "--resume", folder / "last.pth", "--data", data, "--epochs", 41)
        == 0
    )
    assert read_json(folder / "metrics.json")["epoch"] == 41
    (earlier,) = folder.glob("earlier_*/best.pth")
    assert earlier.read_bytes() == (small_run / "run/best.pth").read_bytes()


@pytest.mark.parametrize("model", ["teabud_edge", "tsf_net"])
def test_labels_that_the_model_cannot_draw_stop_training(data, tmp_path, capsys, model):
    (data / "labels/train/train_03.txt").write_text("0 .5 .5 .9 .2")
    assert run("train", model, "--data", data, "--imgsz", 640, "--work-dir", tmp_path / "run") == 2
    error = capsys.readouterr().err
    assert all(
        x in error for x in ("over 480 px", "576 px in", "train_03.jpg", "yolo11n", "--imgsz 512")
    )
