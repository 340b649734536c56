"""The real toolkit: its compiler and its simulator. No board is involved."""

import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mmdeploy.apis import inference_model, torch2onnx
from mmdeploy.apis.utils import to_backend
from mmdeploy.utils import load_config
from mmdet.apis import inference_detector, init_detector
from torchvision.ops import box_iou

from teabud_mm.cli import main
from teabud_mm.config_files import DEPLOY_CONFIGS
from teabud_mm.deploy import job
from teabud_mm.deploy.plan import make_plan
from teabud_mm.deploy.rknn import simulator
from teabud_mm.deploy.rknn.log import summarise
from teabud_mm.errors import UserError
from teabud_mm.runtime.bundle import read_bundle
from teabud_mm.runtime.decode import detect
from teabud_mm.runtime.onnx_network import OnnxNetwork
from tests.helpers import columns, needs_toolkit, snapshot, write_canopy

pytestmark = needs_toolkit
NEXT_TOOLKIT = Path(sys.prefix, "teabud-next-toolkit")
# One bud of the small synthetic val split is worth about a point.
TOLERANCE = 3


def assert_same_buds(actual, expected):
    sure = expected[1] > 0.5
    assert sure.sum() >= 2
    overlap, nearest = box_iou(torch.tensor(expected[0][sure]), torch.tensor(actual[0])).max(1)
    assert overlap.min() > 0.7
    np.testing.assert_allclose(actual[1][nearest], expected[1][sure], atol=0.15)


def check_bundle(folder, toolkit, precision="int8", name=""):
    report, bundle = json.loads((folder / "report.json").read_text()), read_bundle(folder)
    assert (bundle.toolkit_version, bundle.precision) == (toolkit, precision)
    assert bundle.model_file.read_bytes().startswith(b"RKNN")
    assert sys.prefix not in (folder / "toolkit.log").read_text()
    assert report["cpu_ops"] == 0
    assert report["ops"] > (30 if name == "teabud_edge" else 100)
    assert (report["float16_ops"] < report["ops"] / 2) == (precision == "int8")
    assert report["map"]["rknn_simulator"]["map50"] > 0.8
    pixels, simulated = bundle.reference()
    exact = OnnxNetwork(folder / "model.onnx", bundle.spec)(pixels)
    assert_same_buds(*(columns(detect(outputs, bundle.spec)) for outputs in (simulated, exact)))
    return report


@pytest.mark.parametrize("name", ["yolo11n", "yolo_lmtb", "tsf_net", "teabud_edge"])
def test_int8_detects_in_the_simulator_with_every_op_on_the_npu(deployed, name):
    check_bundle(deployed("rknn_int8", name, tolerance=TOLERANCE), "2.3.2", name=name)


@pytest.mark.skipif(not NEXT_TOOLKIT.is_dir(), reason="`make test` installs toolkit 2.5.0")
@pytest.mark.parametrize("name", ["yolo11n", "yolo_lmtb", "tsf_net", "teabud_edge"])
def test_the_next_toolkit(trained, tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYTHONPATH", str(NEXT_TOOLKIT))
    job.deploy("rknn_int8", name, trained(name), tmp_path / "a b", tolerance=TOLERANCE)
    check_bundle(tmp_path / "a b", "2.5.0", name=name)


def test_the_edge_model_keeps_to_its_budget_at_640(trained, tmp_path):
    plan = make_plan("rknn_int8", "teabud_edge", trained("teabud_edge"), tmp_path, imgsz=640)
    backend = plan.deploy_cfg.backend_config
    built = simulator.Simulator(
        job.export_onnx(plan, tmp_path), backend, (640, 640), plan.calibration[:1]
    )
    counts = summarise(built.layers)
    assert counts["cpu_ops"] == 0
    assert counts["npu_cycles"] <= 2_600_000
    assert counts["npu_rw_kb"] <= 25_000


def test_float16_on_a_rectangle_for_another_chip(deployed):
    folder = deployed("rknn_fp16", "tsf_net", imgsz=(128, 96), target="rk3576", tolerance=TOLERANCE)
    check_bundle(folder, "2.3.2", "float16")
    assert read_bundle(folder).target == "rk3576"


def test_a_loss_over_the_tolerance_tries_float16_then_fails_and_keeps_the_earlier_bundle(
    deployed, trained, tmp_path, capsys, monkeypatch
):
    out = shutil.copytree(deployed("onnxruntime_raw"), tmp_path / "out")
    before = {
        path: time for path, time in snapshot(out).items() if path.suffix and path.name[0] != "."
    }
    float16_ops, run = [], simulator.SimulatedNetwork.run

    def blinded(self, pixels, alone):
        float16_ops.append(sum(layer.type == "FLOAT16" for layer in self.simulator.layers))
        return run(self, pixels // 64, alone)

    monkeypatch.setattr(simulator.SimulatedNetwork, "run", blinded)
    options = ["--cfg-options", "backend_config.quantization_config.fallbacks=[_preds]"]
    command = ["deploy", "rknn_int8", "yolo11n", str(trained("yolo11n")), "--work-dir", str(out)]
    assert main([*command, *options]) == 2
    assert "rknn_fp16" in capsys.readouterr().err
    assert float16_ops[0] == 0 < float16_ops[-1]
    after = {
        path: time for path, time in snapshot(out).items() if path.suffix and path.name[0] != "."
    }
    assert after.keys() - before.keys() == {out / "failed_toolkit.log"}
    assert before.items() <= after.items()


def test_an_error_line_fails_a_build_that_the_toolkit_calls_good(tmp_path):
    class Reduces(torch.nn.Conv2d):
        def forward(self, x):
            return super().forward(x).amax(2, keepdim=True)

    file = tmp_path / "model.onnx"
    torch.onnx.export(
        Reduces(3, 16, 1), torch.rand(1, 3, 160, 160), file, opset_version=17, dynamo=False
    )
    config = load_config(str(DEPLOY_CONFIGS["rknn_fp16"]))[0].backend_config
    with pytest.raises(UserError, match="E RKNN"):
        simulator.Simulator(file, config, (160, 160), log_file=tmp_path / "log")
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_calibration_photos_are_letterboxed_and_not_stretched(tmp_path):
    photo = write_canopy(tmp_path / "wide.jpg", (192, 96))
    simulator._write_calibration([photo], (96, 96), "RGB", tmp_path)
    written = cv2.imread(str(tmp_path / (tmp_path / "calibration.txt").read_text().strip()))
    assert (written[:24] == 114).all()
    shrunk = cv2.resize(cv2.imread(str(photo)), (96, 48), interpolation=cv2.INTER_AREA)
    assert np.abs(written[24:72].astype(int) - shrunk).mean() < 3


def test_mmdeploys_own_api_converts_and_simulates(trained, learnable_set, tmp_path):
    checkpoint = trained("yolo11n")
    paths = DEPLOY_CONFIGS["rknn_int8"], checkpoint.with_name("config.py")
    deploy_cfg, cfg = load_config(*map(str, paths))
    photo, onnx_file = str(write_canopy(tmp_path / "a.jpg", (200, 192))), str(tmp_path / "m.onnx")
    torch2onnx(photo, str(tmp_path), "m.onnx", deploy_cfg, cfg, str(checkpoint), "cpu")
    with pytest.raises(UserError, match="int8 needs photos"):
        to_backend("rknn", [onnx_file], str(tmp_path), deploy_cfg)

    deploy_cfg.backend_config.quantization_config.dataset = str(
        learnable_set.parent / "images/train"
    )
    (built,) = to_backend("rknn", [onnx_file], str(tmp_path), deploy_cfg)
    assert Path(built).read_bytes().startswith(b"RKNN")
    (found,) = inference_model(cfg, deploy_cfg, [onnx_file], photo, "cpu")
    model = init_detector(str(paths[1]), str(checkpoint), device="cpu")
    assert_same_buds(columns(found), columns(inference_detector(model, photo)))

    cfg.model.data_preprocessor.std = [57.0] * 3
    with pytest.raises(UserError, match="std_values"):
        torch2onnx(photo, str(tmp_path), "m.onnx", deploy_cfg, cfg, str(checkpoint), "cpu")
