"""Each rewrite against the form that trains, with weights and norms far from their start."""

import copy

import pytest
import torch
from mmdeploy.core import patch_model
from torch import nn

import teabud_mm.deploy.plugin  # noqa: F401
from benchmarks.inputs import detector
from teabud_mm.deploy.rewriters.gates import pooled_max, pooled_mean
from teabud_mm.deploy.rewriters.merca import pooling_matrix, resizing_matrix
from teabud_mm.models import layers
from teabud_mm.models.backbone import STAGES, YOLO11Backbone
from teabud_mm.models.layers.merca import GRID_SIZES
from teabud_mm.models.layers.psa import SelfAttention
from teabud_mm.models.necks.graph import Node

C3K2 = dict(type="teabud_mm.C3k2")


def disturbed(module):
    generator = torch.Generator().manual_seed(0)
    for name, tensor in module.state_dict().items():
        if name.endswith("running_var"):
            tensor.uniform_(0.2, 1.5, generator=generator)
        elif tensor.is_floating_point() and tensor.squeeze().ndim < 2:
            tensor += 0.3 * torch.randn(tensor.shape, generator=generator)
    return module.eval()


@torch.no_grad()
def assert_rewritten_exactly(module, inputs, backend):
    module = disturbed(module)
    rewritten = patch_model(copy.deepcopy(module), cfg={}, backend=backend)
    assert type(rewritten) is not type(module)
    torch.testing.assert_close(rewritten(inputs), module(inputs), atol=2e-5, rtol=1e-4)


BLOCKS = dict(
    merca=lambda: layers.MERCAUnit(64),
    tssa=lambda: layers.TSSA(128),
    spatial_gate=layers.SpatialGate,
    coordinate_gate=lambda: layers.CoordinateGate(64),
    attention=lambda: SelfAttention(128, 64, 3),
    area_attention=lambda: layers.AreaAttention(64, 4),
    c3k2=lambda: layers.C3k2(64, 32),
    c3k2_of_two_with_csa=lambda: layers.C3k2(64, 48, 0.5, 2, attention=dict(type="teabud_mm.CSA")),
    c3k2_deep=lambda: layers.C3k2(64, 32, deep=True),
)
ONLY_NPU = ("tssa", "spatial_gate", "coordinate_gate")


@pytest.mark.parametrize("size", [(2, 2), (4, 1), (20, 20), (22, 46), (58, 14)])
@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, "rknn") for name in BLOCKS] + [(x, "onnxruntime") for x in BLOCKS if x not in ONLY_NPU],
)
def test_blocks(name, backend, size):
    torch.manual_seed(0)
    channels = 128 if name in ("tssa", "attention") else 64
    assert_rewritten_exactly(BLOCKS[name](), torch.randn(2, channels, *size), backend)


@pytest.mark.parametrize("fusion", ["BConcat", "WeightedSum", "Concat"])
@pytest.mark.parametrize("block", [C3K2, dict(type="teabud_mm.Conv")])
def test_fusion_weights(fusion, block):
    torch.manual_seed(0)
    widths = dict(b2=16, b3=16, b4=16)
    node = Node("o3", widths, list(widths), 32, block, f"teabud_mm.{fusion}")
    if fusion != "Concat":
        node.fusion.weight.data = torch.tensor([2.0, -0.9, 0.7])
    assert_rewritten_exactly(node, [torch.randn(2, 16, side, side) for side in (16, 8, 4)], "rknn")


@pytest.mark.parametrize("out_indices", [(1, 4), (0, 1)])
def test_the_stem(out_indices):
    torch.manual_seed(0)
    backbone = YOLO11Backbone(dict.fromkeys(STAGES, C3K2), out_indices=out_indices)
    assert_rewritten_exactly(backbone, torch.rand(2, 3, 64, 96), "rknn")


def test_a_narrow_stem_of_another_shape_is_left_as_it_is():
    stem = dict(type="teabud_mm.Conv", kernel_size=6, stride=2)
    backbone = YOLO11Backbone(dict.fromkeys(STAGES, C3K2), stem=stem)
    assert_rewritten_exactly(backbone, torch.rand(1, 3, 64, 96), "rknn")


@pytest.mark.parametrize("backend", ["rknn", "onnxruntime"])
@pytest.mark.parametrize(
    "name", ["yolo11n", "yolo_lmtb", "tsf_net", "tsf_ca", "tsf_cbam", "yolo12n", "yolov10n_lmtb"]
)
@torch.no_grad()
def test_whole_models(name, backend):
    model, images = disturbed(detector(name, classes=3)), torch.rand(1, 3, 96, 160)
    rewritten = patch_model(copy.deepcopy(model), cfg={}, backend=backend)
    torch.testing.assert_close(rewritten(images), model(images), atol=1e-4, rtol=1e-4)


def test_the_matrices_are_torchs_pooling_and_resizing_at_every_length():
    for length in range(1, 200):
        pixels = torch.eye(length)[None]
        pooled = [nn.functional.adaptive_avg_pool1d(pixels, size)[0].T for size in GRID_SIZES]
        torch.testing.assert_close(pooling_matrix(length), torch.cat(pooled))
        resized = [
            nn.functional.interpolate(torch.eye(size)[None], length, None, "linear", True)[0].T
            for size in GRID_SIZES
        ]
        torch.testing.assert_close(resizing_matrix(length), torch.cat(resized, 1))


def test_chained_pools_reduce_every_length():
    torch.manual_seed(0)
    for length in range(1, 400):
        x = torch.randn(1, 2, 3, length)
        assert torch.equal(pooled_max(x, 3), x.amax(3, keepdim=True))
        assert torch.equal(pooled_max(x.mT, 2), x.mT.amax(2, keepdim=True))
        torch.testing.assert_close(pooled_mean(x, 3), x.mean(3, keepdim=True))
