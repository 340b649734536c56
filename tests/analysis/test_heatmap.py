import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from teabud_mm.analysis.heatmap import heat
from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.cli import main
from teabud_mm.inference import open_checkpoint


@pytest.fixture
def scene(tmp_path):
    pixels, xyxy = draw_canopy(np.random.default_rng(3), 96)
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    return tmp_path / "a.png", pixels, xyxy


def test_it_is_grad_cam_by_its_definition(trained, scene):
    network, kept = open_checkpoint(trained("yolo11n")), []
    actual = heat(network, scene[0], ["neck.nodes.o3"])
    network.detector.neck.nodes.o3.register_forward_hook(lambda *call: kept.append(call[2]))
    images = torch.tensor(scene[1]).permute(2, 0, 1).flip(0)[None] / 255
    scores = torch.cat([x.flatten() for x in network.detector(images)[0]]).sigmoid()
    (gradient,) = torch.autograd.grad(scores[scores >= network.spec.confidence].sum(), kept)
    cam = (gradient.mean((2, 3), keepdim=True) * kept[0]).sum(1)[0].relu().detach().numpy()
    expected = cv2.resize(cam - cam.min(), (96, 96))
    np.testing.assert_allclose(actual, expected / expected.max(), atol=0.01)


@pytest.mark.parametrize("name", ["yolo11n", "yolo_lmtb", "tsf_net"])
def test_the_heat_lies_on_the_buds(trained, scene, name):
    cv2.imwrite(str(scene[0]), scene[1][:64])
    values, on_buds = heat(open_checkpoint(trained(name)), scene[0]), np.zeros((96, 96), bool)
    for left, top, right, bottom in scene[2].astype(int):
        on_buds[top:bottom, left:right] = True
    assert values.shape == (64, 96)
    assert values[on_buds[:64]].mean() > 1.3 * values[~on_buds[:64]].mean()


def test_the_command(trained, scene, tmp_path, capsys):
    command = ["heatmap", str(trained("yolo11n")), str(trained("tsf_net")), str(scene[0])]
    out = ["--out", str(tmp_path / "heat.png")]
    for layer in ("neck", "nowhere", "neck.nodes.o5"):
        assert main([*command, *out, "--layer", layer]) == 2
        assert "teabud info" in capsys.readouterr().err
    assert main([*command, *out, "--layer", "backbone.stages.p3.1"]) == 0
    assert Image.open(tmp_path / "heat.png").size == (1440, 528)
