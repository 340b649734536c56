"""ONNX models, through mmdeploy's own API and through ours, against MMDetection's inference."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from mmdeploy.apis import build_task_processor, inference_model, torch2onnx
from mmdeploy.utils import load_config
from mmdet.apis import inference_detector, init_detector

from benchmarks.inputs import detector
from teabud_mm.checkpoints.format import read_checkpoint, write_checkpoint
from teabud_mm.cli import main
from teabud_mm.config_files import DEPLOY_CONFIGS, find_config
from teabud_mm.errors import UserError
from teabud_mm.runtime.bundle import read_bundle
from tests.helpers import assert_same_boxes, columns, snapshot, write_canopy

MODELS = ["yolo11n", "yolo_lmtb", "tsf_net", "teabud_edge"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    return [
        str(write_canopy(folder / "wide.jpg", (640, 360), 1)),
        str(write_canopy(folder / "turned.jpg", (390, 520), 2, orientation=6)),
    ]


def with_size(checkpoint, size_wh):
    model = init_detector(str(checkpoint.with_name("config.py")), str(checkpoint), device="cpu")
    for step in model.cfg.test_dataloader.dataset.pipeline[1:3]:
        step.scale = size_wh
    return model


@pytest.mark.parametrize(
    ("name", "kind", "size_wh"),
    [(name, "onnxruntime_raw", None) for name in MODELS]
    + [("yolo_lmtb", "onnxruntime_end2end", (128, 96))],
)
def test_mmdeploys_api_gives_pytorchs_boxes(trained, photos, tmp_path, name, kind, size_wh):
    checkpoint = trained(name)
    deploy_cfg, cfg = load_config(str(DEPLOY_CONFIGS[kind]), str(checkpoint.with_name("config.py")))
    deploy_cfg.onnx_config.input_shape = size_wh
    torch2onnx(photos[0], str(tmp_path), "m.onnx", deploy_cfg, cfg, str(checkpoint), "cpu")
    model = with_size(checkpoint, size_wh or (96, 96))
    for photo in photos:
        (found,) = inference_model(cfg, deploy_cfg, [str(tmp_path / "m.onnx")], photo, "cpu")
        assert_same_boxes(columns(found), columns(inference_detector(model, photo)))


@pytest.mark.parametrize("name", ["yolo_lmtb", "tsf_net"])
def test_a_dynamic_model_takes_other_sizes_and_batches(trained, deployed, photos, name):
    file = deployed("onnxruntime_end2end_dynamic", name) / "model.onnx"
    configs = DEPLOY_CONFIGS["onnxruntime_end2end_dynamic"], trained(name).with_name("config.py")
    task = build_task_processor(*load_config(*map(str, configs[::-1])), "cpu")
    backend = task.build_backend_model([str(file)])
    for size_wh in ((160, 96), (128, 128)):
        model = with_size(trained(name), size_wh)
        batch = backend.test_step(task.create_input(photos, size_wh)[0])
        for photo, found in zip(photos, batch, strict=True):
            assert_same_boxes(columns(found), columns(inference_detector(model, photo)))


def test_end_to_end_keeps_as_many_boxes_of_as_many_classes_as_the_model(tiny_run, photos, tmp_path):
    checkpoint = read_checkpoint(tiny_run / "best.pth").to_dict()
    weights = detector("yolo11n", classes=2).state_dict()
    for level in range(3):  # Every cell fires for class 1, with a box too small to meet another.
        weights[f"bbox_head.head_module.cls_preds.{level}.2.bias"][:] = torch.tensor([-20, 3])
        weights[f"bbox_head.head_module.reg_preds.{level}.2.bias"][:] = -20 * (
            torch.arange(64) % 16 > 1
        )
    checkpoint["meta"]["dataset_meta"]["classes"] = ("leaf", "bud")
    write_checkpoint(checkpoint | dict(state_dict=weights), tmp_path / "dense.pth")
    configs = DEPLOY_CONFIGS["onnxruntime_end2end"], find_config("yolo11n")
    deploy_cfg, cfg = load_config(*map(str, configs))
    deploy_cfg.onnx_config.input_shape, cfg.model.test_cfg.max_per_img = (256, 256), 700
    torch2onnx(
        photos[0], str(tmp_path), "m.onnx", deploy_cfg, cfg, str(tmp_path / "dense.pth"), "cpu"
    )
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    dets, labels = session.run(["dets", "labels"], dict(input=np.zeros((1, 3, 256, 256), "f")))
    assert (dets[0, :, 4] > 0.5).sum() == 700
    assert set(labels[0]) == {1}

    cfg = load_config(str(find_config("tsf_net")))[0]
    with pytest.raises(UserError, match="another model"):
        torch2onnx(
            photos[0], str(tmp_path), "m.onnx", deploy_cfg, cfg, str(tmp_path / "dense.pth"), "cpu"
        )


def test_mmdeploys_api_needs_no_import_of_ours(trained, photos, tmp_path):
    checkpoint = trained("yolo_lmtb")
    paths = [DEPLOY_CONFIGS["onnxruntime_end2end"], checkpoint.with_name("config.py"), checkpoint]
    script = (
        "import sys; from mmdeploy.apis import torch2onnx, inference_model\n"
        "photo, deploy, model, weights = sys.argv[1:]\n"
        "torch2onnx(photo, '.', 'm.onnx', deploy, model, weights, 'cpu')\n"
        "found = inference_model(model, deploy, ['m.onnx'], photo, 'cpu')[0].pred_instances\n"
        "assert found.scores[0] > 0.1"
    )
    subprocess.run([sys.executable, "-c", script, photos[0], *paths], cwd=tmp_path, check=True)


@pytest.mark.parametrize("kind", ["onnxruntime_raw", "onnxruntime_end2end_dynamic"])
def test_the_report_agrees_with_the_runners_scores(trained, deployed, kind):
    folder = deployed(kind, "yolo_lmtb")
    report = json.loads((folder / "report.json").read_text())
    metrics = json.loads(trained("yolo_lmtb").with_name("metrics.json").read_text())
    assert metrics["map50"] > 0.8
    for scores in (report["map"]["pytorch"], report["map"]["onnxruntime"]):
        for key in ("map50", "map50_95", "confidence"):
            assert scores[key] == pytest.approx(metrics[key], abs=1e-3)
    spec = read_bundle(folder).spec
    assert (spec.classes, spec.size_wh, spec.strides) == (("synthetic bud",), (96, 96), (8, 16, 32))
    assert spec.confidence == pytest.approx(metrics["confidence"], abs=1e-3)


def test_without_its_photos_a_checkpoint_converts_to_float_only(tiny_run, tmp_path, capsys):
    checkpoint = read_checkpoint(tiny_run / "best.pth").to_dict()
    checkpoint["meta"]["settings"]["data"] = str(tmp_path / "gone")
    write_checkpoint(checkpoint, tmp_path / "moved.pth")
    rest = ["yolo_lmtb", str(tmp_path / "moved.pth"), "--work-dir", str(tmp_path / "out")]
    assert main(["deploy", "onnxruntime_raw", *rest, "--imgsz", "96x64"]) == 2
    assert "Pass --data" in capsys.readouterr().err
    assert main(["deploy", "onnxruntime_raw", *rest, "--imgsz", "96x64", "--tolerance=100"]) == 0
    assert "nothing was scored" in capsys.readouterr().out
    assert read_bundle(tmp_path / "out").spec.size_wh == (96, 64)
    before = snapshot(tmp_path / "out")
    assert main(["deploy", "rknn_int8", *rest]) == 2
    assert snapshot(tmp_path / "out") == before

    assert main(["deploy", "onnxruntime_raw", *rest]) == 0
    (earlier,) = (tmp_path / "out").glob("earlier_*")
    assert read_bundle(earlier).spec.size_wh == (96, 64)
    assert read_bundle(tmp_path / "out").spec.size_wh == (64, 64)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tensorrt", "yolo_lmtb"], "not one of our deploy configs"),
        ([str(find_config("yolo_lmtb")), "yolo_lmtb"], "not one of our deploy configs"),
        (["onnxruntime_raw", "tsf_net"], "another model"),
        (["onnxruntime_raw", "yolo_lmtb", "--imgsz", "96x70"], "multiple of 32"),
        (["onnxruntime_raw", "yolo_lmtb", "--target", "rk3576"], "needs an rknn"),
        (["onnxruntime_raw", "yolo_lmtb", "--data", "nowhere"], "nowhere"),
        (
            ["rknn_fp16", "yolo_lmtb", "--cfg-options", "backend_config.python=/bin/false"],
            "rknn-toolkit2",
        ),
        (
            ["onnxruntime_raw", "yolo_lmtb", "--cfg-options", "model.test_cfg.nms.type=soft_nms"],
            "NMS",
        ),
    ],
)
def test_mistakes_get_one_message(tiny_run, tmp_path, capsys, arguments, message):
    checkpoint, out = str(tiny_run / "best.pth"), tmp_path / "out"
    assert main(["deploy", *arguments[:2], checkpoint, *arguments[2:], "--work-dir", str(out)]) == 2
    assert message in capsys.readouterr().err
    assert not out.exists()
