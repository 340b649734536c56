import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from teabud_mm.cli import main


def test_import_and_help_load_no_heavy_package():
    code = (
        "import sys, contextlib, teabud_mm.cli, teabud_mm.annotations\n"
        "with contextlib.suppress(SystemExit): teabud_mm.cli.main(['train', '--help'])\n"
        "assert not {'torch', 'mmengine', 'mmcv', 'mmdet', 'mmyolo'} & set(sys.modules)"
    )
    assert "--recipe" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train yolo_lmtb", "Pass --data"),
        ("train yolo12", "packaged config"),
        ("train yolo_lmtb --data {data} --imgsz 100", "multiple of 32"),
        ("train yolo_lmtb --resume gone.pth", "no checkpoint at gone.pth"),
        ("train yolo11n --data {data} --cfg-options model.neck.type=Nope", "Nope is not in"),
        ("train yolo11n --data {data} --cfg-options optim_wrapper.optimizer.rate=1", "'rate'"),
        ("info yolo11n --cfg-options model.backbone.depth=3", "'depth'"),
        ("train {data}", "must inherit"),
        ("test yolo_lmtb {data}", "not a"),
        ("test tsf_net {run}/best.pth --work-dir out", "another model"),
        ("test yolo_lmtb {run}/best.pth --data pears", "the data labels ['pear']"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(
    command, cause, tiny_set, tiny_run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_set.parent, "pears")
    (tmp_path / "pears/data.yaml").write_text("val: images/val\nnames: [pear]")
    assert main(command.format(data=tiny_set, run=tiny_run).split()) == 2
    assert cause in capsys.readouterr().err


def test_a_bad_line_stops_training_before_anything_is_written(tiny_set, tmp_path, capsys):
    data = shutil.copytree(tiny_set.parent, tmp_path / "data")
    (data / "labels/val/synthetic_0001.txt").write_text("0 .5 .5 .1 .1\n0 50 50 10 10")
    assert main(["train", "tsf_net", "--data", str(data), "--work-dir", str(tmp_path / "run")]) == 2
    assert "synthetic_0001.txt:2: the coordinate 50 is outside" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_test_takes_its_settings_from_the_checkpoint(tiny_run, tmp_path):
    best = shutil.copy(tiny_run / "best.pth", tmp_path)
    assert main(["test", "yolo_lmtb", best]) == 0
    metrics = json.loads((tmp_path / "best_on_val/metrics.json").read_text())
    speed = metrics.pop("speed")
    assert (speed["imgsz"], speed["fps"]) == (64, pytest.approx(1000 / speed["latency_ms"]))
    assert metrics == json.loads((tiny_run / "metrics.json").read_text())
    assert main(["test", "yolo_lmtb", best, "--split", "test", "--imgsz", "96"]) == 0
    metrics = json.loads((tmp_path / "best_on_test/metrics.json").read_text())
    assert (metrics["images"], metrics["imgsz"]) == (3, 96)


def test_of_an_unsplit_folder_test_scores_all_that_was_not_trained_on(tiny_run, tiny_set, tmp_path):
    photos = tmp_path / "photos"
    for split in ("train", "val", "test"):
        for kind in ("images", "labels"):
            shutil.copytree(
                tiny_set.parent / kind / split, photos / f"day{len(split)}", dirs_exist_ok=True
            )
    options = ["--data", str(photos), "--work-dir", str(tmp_path / "out")]
    assert main(["test", "yolo_lmtb", str(tiny_run / "best.pth"), *options]) == 0
    assert json.loads((tmp_path / "out/metrics.json").read_text())["images"] == 4 + 3


def test_real_tea_polygons_train_as_one_class_and_test_so(real_data, tmp_path):
    data = str(real_data / "tea_shoot_1280_raw")
    options = ["--data", data, "--single-class", "--epochs", "1", "--imgsz", "96", "--batch", "8"]
    options.append("--allow-leaks")
    assert main(["train", "tsf_net", *options, "--work-dir", str(tmp_path)]) == 0
    assert (
        main(["test", "tsf_net", str(tmp_path / "last.pth"), "--data", data, "--allow-leaks"]) == 0
    )
    metrics = json.loads((tmp_path / "last_on_val/metrics.json").read_text())
    assert (metrics["images"], list(metrics["per_class"])) == (8, ["object"])
    assert json.loads((tmp_path / "metrics.json").read_text())["leaked_val_images"] >= 6


@pytest.mark.parametrize("config", ["yolo_lmtb", "tsf_net"])
@pytest.mark.parametrize(("data", "classes"), [("visdrone", 10), ("tea_hires_exif", 3)])
def test_both_models_train_on_real_visdrone_and_coco(real_data, tmp_path, config, data, classes):
    options = ["--data", str(real_data / data), "--epochs", "1", "--imgsz", "128", "--batch", "8"]
    assert main(["train", config, *options, "--work-dir", str(tmp_path)]) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert len(metrics["per_class"]) == classes
    assert ("visdrone/map50" in metrics) == (data == "visdrone")


def test_training_says_when_val_leaks(tiny_set, tmp_path):
    data = shutil.copytree(tiny_set.parent, tmp_path / "data")
    flipped = Image.open(data / "images/train/synthetic_0003.jpg").transpose(Image.FLIP_LEFT_RIGHT)
    flipped.save(data / "images/val/synthetic_0000.jpg")
    options = ["--data", str(data), "--epochs", "1", "--imgsz", "64"]
    assert main(["train", "yolo11n", *options, "--work-dir", str(tmp_path / "run")]) == 0
    assert "1 of the 4 val photos" in next(tmp_path.glob("run/*/*.log")).read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_in_another_encoding(tiny_set, tmp_path, capsys):
    data = shutil.copytree(tiny_set.parent, tmp_path / "data")
    for path in data.glob("*/val/synthetic_0000.*"):
        path.rename(path.with_stem(os.fsdecode("茶芽".encode("gbk"))))
    out = ["--work-dir", str(tmp_path / "run")]
    assert main(["check", str(data), *out]) == 0
    assert main(["train", "yolo11n", "--data", str(data), "--epochs=1", "--imgsz=64", *out]) == 0
    assert main(["split", str(data), str(tmp_path / "split")]) == 2
    assert "rename it" in capsys.readouterr().err
