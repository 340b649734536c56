import os

import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from ultralytics.nn.tasks import DetectionModel

from benchmarks.inputs import detector
from teabud_mm.checkpoints.weights import read_weights, start_from
from teabud_mm.cli import main
from teabud_mm.errors import UserError
from teabud_mm.inference import open_checkpoint
from teabud_mm.runtime.decode import decode
from tests.deploy.test_rewriters import disturbed


def saved_peer(path, name="yolo11n", change=lambda model: None, **extra):
    """As the peer's trainer saves it: the whole module, pickled in float16."""
    torch.manual_seed(0)
    model = disturbed(DetectionModel(f"{name}.yaml", nc=2, verbose=False))
    model.model[-1].dfl.conv.weight.data = torch.arange(16.0).view(1, 16, 1, 1)
    model.names = {0: "bud", 1: "leaf"}
    change(model)
    torch.save(dict(model=None, ema=model.half(), train_args=dict(imgsz=90), **extra), path)
    return model.float()


@pytest.mark.parametrize("name", ["yolo11n", "yolo11s"])
def test_an_imported_model_gives_the_peers_boxes(tmp_path, capsys, name):
    peer = saved_peer(tmp_path / "a.pt", name)
    assert main(["import-weights", str(tmp_path / "a.pt"), str(tmp_path / "a.pth")]) == 0
    assert f"is a {name} of 2" in capsys.readouterr().out
    network = open_checkpoint(tmp_path / "a.pth")
    assert (network.spec.classes, network.spec.size_wh) == (("bud", "leaf"), (96, 96))
    pixels = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    with torch.no_grad():
        expected = peer(torch.tensor(pixels).permute(2, 0, 1).flip(0)[None] / 255)[0][0].T.numpy()
    found = decode(
        network(pixels), type(network.spec)(**vars(network.spec) | dict(confidence=0)), True
    )
    found = found[found.class_id == 1]
    np.testing.assert_allclose(
        (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2, expected[:, :2], atol=0.01
    )
    np.testing.assert_allclose(found.confidence, expected[:, 5], rtol=1e-3)
    assert main(["import-weights", str(tmp_path / "a.pt"), str(tmp_path / "a.pth")]) == 2


def test_nothing_in_the_file_runs(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    saved_peer(tmp_path / "a.pt", date=Payload())
    assert main(["import-weights", str(tmp_path / "a.pt"), str(tmp_path / "a.pth")]) == 0
    start_from(detector("yolo11n"), read_weights(tmp_path / "a.pt"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("yolov8n", lambda model: None, "not an unfused"),
        ("yolo11n", lambda model: model.fuse(verbose=False), "not an unfused"),
        ("yolo11n", lambda model: setattr(model.model[9].cv1, "act", torch.nn.ReLU()), "has ReLU"),
    ],
)
def test_other_models_are_refused(tmp_path, capsys, name, change, message):
    saved_peer(tmp_path / "a.pt", name, change)
    assert main(["import-weights", str(tmp_path / "a.pt"), str(tmp_path / "a.pth")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "a.pth").exists()


@pytest.mark.parametrize("name", ["yolo11n", "yolo_lmtb", "tsf_net"])
def test_any_model_starts_from_the_layers_that_fit(tmp_path, name):
    peer, model = saved_peer(tmp_path / "a.pt"), detector(name)
    assert " of the model's " in start_from(model, read_weights(tmp_path / "a.pt"))
    assert torch.equal(model.backbone.stages.p5[0].conv.weight, peer.model[7].conv.weight)
    first = model.bbox_head.head_module.reg_preds[1][0]
    fits = first.in_channels == 128
    assert torch.equal(first.bn.running_var, peer.model[23].cv2[1][0].bn.running_var) == fits


def test_mmengines_checkpoints_serve_too_but_not_those_of_another_scale(tmp_path):
    weights = detector("yolo11n", seed=1).state_dict()
    torch.save(dict(state_dict=weights, message_hub=HistoryBuffer([1], [1])), tmp_path / "a.pth")
    model = detector("yolo11n")
    assert "100%" in start_from(model, read_weights(tmp_path / "a.pth"))
    torch.testing.assert_close(model.state_dict(), weights)
    with pytest.raises(UserError, match="only"):
        start_from(detector("yolo11s"), read_weights(tmp_path / "a.pth"))
