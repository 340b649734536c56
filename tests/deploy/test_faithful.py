"""A bundle is the model that was trained, and holds nothing of the user's photos."""

import shutil

import cv2
import numpy as np
import pytest
import torch

from teabud_mm.runtime import Detector
from teabud_mm.runtime.onnx_network import OnnxNetwork
from tests.helpers import contents, read_json, run


def deploy(config, checkpoint, out, *options, kind="onnxruntime_raw"):
    return run("deploy", kind, config, checkpoint, "--work-dir", out, *options)


@pytest.fixture
def changed(trained, tmp_path):
    """Gives the edge model's checkpoint, as if it had been trained with other settings."""

    def change(edit):
        content = torch.load(trained("teabud_edge"))
        edit(content["meta"]["model"])
        torch.save(content, tmp_path / "changed.pth")
        return tmp_path / "changed.pth"

    return change


def test_a_config_name_keeps_the_trained_nms(changed, tmp_path):
    checkpoint = changed(lambda model: model["test_cfg"]["nms"].update(iou_threshold=0.8))
    assert deploy("teabud_edge", checkpoint, tmp_path / "a") == 0
    assert Detector(tmp_path / "a").spec.iou == 0.8
    assert run("test", "teabud_edge", checkpoint, "--work-dir", tmp_path / "b") == 0
    assert "iou_threshold=0.8" in (tmp_path / "b/test_config.py").read_text()
    option = "model.test_cfg.nms.iou_threshold=0.6"
    assert deploy("teabud_edge", checkpoint, tmp_path / "c", "--cfg-options", option) == 0
    assert Detector(tmp_path / "c").spec.iou == 0.6


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model["backbone"]["stem"].update(activation="ReLU"),
        lambda model: model["data_preprocessor"].update(mean=[9.0] * 3),
    ],
)
def test_a_change_that_has_no_weights_is_not_dropped(changed, tmp_path, capsys, edit):
    assert deploy("teabud_edge", changed(edit), tmp_path / "out") == 2
    assert "another model than teabud_edge" in capsys.readouterr().err


def test_a_size_that_ruins_the_model_fails(small_run, small_config, tmp_path, capsys):
    assert (
        deploy(small_config, small_run / "run/best.pth", tmp_path / "out", "--imgsz", "192x160")
        == 2
    )
    assert "PyTorch at the trained size" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_model_that_finds_nothing_fails(tiny_run, tmp_path, capsys):
    assert deploy("yolo_lmtb", tiny_run / "best.pth", tmp_path / "out") == 2
    assert "finds next to nothing" in capsys.readouterr().err


def test_a_bundle_holds_no_photo_and_no_path(small_run, small_config, tmp_path):
    assert deploy(small_config, small_run / "run/best.pth", tmp_path) == 0
    assert not [
        x for x, content in contents(tmp_path).items() if bytes(small_run.parent) in content
    ]
    reference = np.load(tmp_path / "reference.npz")["pixels"].ravel()
    for photo in small_run.glob("data/images/*/*"):
        pixels = cv2.resize(cv2.imread(str(photo)), (64, 64), interpolation=cv2.INTER_AREA)
        assert np.corrcoef(reference, pixels.ravel())[0, 1] < 0.6


@pytest.mark.parametrize("fault", ["no scores", "swapped colours", "shifted maps"])
def test_the_self_test_catches_a_wrong_device(deployed, monkeypatch, tmp_path, fault):
    bundle = shutil.copytree(deployed("onnxruntime_raw", "teabud_edge"), tmp_path / "bundle")
    file = bundle / "bundle.json"  # With int8's limits, which are the loosest.
    file.write_text(file.read_text().replace('"precision": "float32"', '"precision": "int8"'))
    assert run("selftest", bundle) == 0
    right = OnnxNetwork.run

    def wrong(self, pixels, alone):
        outputs = right(self, pixels[..., ::-1] if fault == "swapped colours" else pixels, alone)
        if fault == "no scores":
            return {name: x * name.startswith("boxes") for name, x in outputs.items()}
        return {name: np.roll(x, fault == "shifted maps", -1) for name, x in outputs.items()}

    monkeypatch.setattr(OnnxNetwork, "run", wrong)
    assert run("selftest", bundle) == 1


def test_a_built_in_limit_does_not_cap_a_count_in_silence(
    small_run, small_config, tmp_path, capsys
):
    options = [
        "--tolerance",
        100,
        "--cfg-options",
        "model.test_cfg.max_per_img=3",
        "min_detections_per_label=0",
    ]
    assert (
        deploy(
            small_config,
            small_run / "run/best.pth",
            tmp_path / "a",
            *options,
            kind="onnxruntime_end2end",
        )
        == 0
    )
    assert read_json(tmp_path / "a/bundle.json")["max_boxes"] == 3
    assert (
        run("predict", tmp_path / "a", small_run / "data/images/val", "--out", tmp_path / "b") == 1
    )
    assert "built-in limit of 3 boxes" in capsys.readouterr().err
