"""The board's back end against a stand-in for RKNNLite 2.3.2, fed by the real simulator.

The stand-in keeps the conventions of the vendor's rknn_lite.py. None of this ran on a board.
"""

import json
import logging
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from mmengine import Config

from teabud_mm.cli import main
from teabud_mm.config_files import DEPLOY_CONFIGS
from teabud_mm.deploy.rknn.simulator import Simulator
from teabud_mm.errors import UserError
from teabud_mm.images.finding import list_files
from teabud_mm.runtime import Detector, rknn_network
from teabud_mm.runtime.bundle import read_bundle
from teabud_mm.runtime.letterbox import read_letterboxed
from teabud_mm.runtime.onnx_network import OnnxNetwork
from tests.deploy.test_rknn import TOLERANCE, assert_same_buds
from tests.helpers import columns, needs_toolkit

pytestmark = needs_toolkit


@pytest.fixture(scope="module")
def npu(deployed, learnable_set):
    """An int8 bundle, some photos, and the simulator's outputs by the bytes of its input."""
    folder, images = (
        deployed("rknn_int8", "yolo11n", tolerance=TOLERANCE),
        learnable_set.parent / "images",
    )
    config = Config.fromfile(DEPLOY_CONFIGS["rknn_int8"]).backend_config
    simulator = Simulator(folder / "model.onnx", config, (96, 96), list_files(images / "train"))
    photos = list_files(images / "val")
    inputs = [read_letterboxed(photo, (96, 96))[0][..., ::-1] for photo in photos]
    outputs = {pixels.tobytes(): simulator(pixels) for pixels in inputs}
    reference = read_bundle(folder).reference()[0][..., ::-1]
    outputs[reference.tobytes()] = simulator(reference)
    simulator.close()
    return folder, photos, outputs


@pytest.fixture
def lite(npu, monkeypatch, tmp_path):
    class RKNNLite:
        made, library, start_status = [], "2.3.2", 0
        spoil = staticmethod(lambda outputs, mask: outputs)
        meeting = None

        def __init__(self, verbose=False, verbose_file=None):
            self.data, self.mask, self.busy, self.calls = None, None, threading.Lock(), 0
            self.made.append(self)

        def load_rknn(self, path):
            self.data = Path(path).read_bytes()
            return 0

        def init_runtime(self, target=None, device_id=None, async_mode=False, core_mask=0):
            assert self.data.startswith(b"RKNN")
            self.mask = core_mask
            return self.start_status

        def get_sdk_version(self):
            return f"RKNN VERSION:\n  API: {self.library} (429f97ae6b@2025-04-09)\n  DRV: 0.9.6\n"

        def inference(self, inputs, data_type=None, data_format=None, inputs_pass_through=None):
            (batch,) = inputs
            if self.mask is None or batch.shape != (1, 96, 96, 3) or batch.dtype != np.uint8:
                return None
            assert self.busy.acquire(blocking=False), "two threads share a context"
            self.calls += 1
            if self.meeting and self.calls == 1:
                self.meeting.wait(30)
            time.sleep(0.002 * self.mask)
            self.busy.release()
            return self.spoil([x.copy() for x in npu[2][batch.tobytes()]], self.mask)

        def release(self):
            self.mask = None

    class Api:
        def __getattr__(self, name):
            if name != "RKNNLite":
                raise AttributeError(name)
            monkeypatch.setattr(logging, "_nameToLevel", dict(C=50, E=40, W=30, I=20, D=10))
            return RKNNLite

    monkeypatch.setitem(sys.modules, "rknnlite", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "rknnlite.api", Api())
    monkeypatch.setattr(rknn_network, "LIBRARY", tmp_path / "librknnrt.so")
    monkeypatch.setattr(rknn_network, "CHIP", tmp_path / "compatible")
    return RKNNLite


def test_three_cores_work_at_once_and_results_keep_their_order(npu, lite):
    folder, photos, _ = npu
    lite.meeting = threading.Barrier(3)
    exact = Detector(OnnxNetwork(folder / "model.onnx", read_bundle(folder).spec), 0.1)
    with Detector(folder, 0.1) as detector:
        assert [context.mask for context in lite.made] == [1, 2, 4]
        results = list(detector.stream(photos))
    assert [result.source for result in results] == list(map(str, photos))
    for photo, result in zip(photos[:4], results, strict=False):
        assert_same_buds(columns(result), columns(exact(photo)))
    assert [context.mask for context in lite.made] == [None] * 3
    assert logging.getLevelName("INFO") == logging.INFO


def test_selftest_names_a_core_that_disagrees(npu, lite, capsys):
    assert main(["selftest", str(npu[0])]) == 0
    assert capsys.readouterr().out.count("passed") == 3
    lite.spoil = staticmethod(lambda outputs, mask: [x * (mask != 2) for x in outputs])
    assert main(["selftest", str(npu[0])]) == 1
    assert "NPU core 1: FAILED" in capsys.readouterr().out


def test_bench(npu, lite, capsys):
    assert main(["bench", str(npu[0]), *map(str, npu[1]), "--rounds", "9", "--json"]) == 0
    times = json.loads(capsys.readouterr().out)
    assert times["in_flight"] == 6
    assert times["median_ms"]["latency"] > times["median_ms"]["network"] >= 2


@pytest.mark.parametrize(
    ("library", "chip", "message"),
    [
        (None, "rockchip,rk3588", "librknnrt.so is missing"),
        ("1.4.0", "rockchip,rk3588s-orangepi-5\0rockchip,rk3588", "1.4.0, too old .* 2.3.2"),
        ("2.3.2", "rockchip,rk3576", "--target rk3576"),
        ("2.3.2", "rockchip,rk3588", "driver"),
    ],
)
def test_a_failed_start_names_its_cause(npu, lite, library, chip, message):
    lite.start_status = -1
    rknn_network.CHIP.write_text(chip)
    if library:
        rknn_network.LIBRARY.write_bytes(
            b"\x7fELF\xff librknnrt version: %s (a)" % library.encode()
        )
    with pytest.raises(UserError, match=message):
        Detector(npu[0])
    assert [context.mask for context in lite.made] == [None]


def test_other_failures(npu, lite):
    for spoil, message in ((lambda *_: None, "no result"), (lambda x, _: x[::-1], "do not fit")):
        lite.spoil = staticmethod(spoil)
        with pytest.raises(UserError, match=message):
            list(Detector(npu[0]).stream(npu[1], on_error=print))
    lite.library = "1.6.0"
    with pytest.raises(UserError, match="too old"):
        Detector(npu[0])


def test_a_pc_is_told_which_bundle_it_needs(npu):
    with pytest.raises(UserError, match="onnxruntime_raw"):
        Detector(npu[0])
