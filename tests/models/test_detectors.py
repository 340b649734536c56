import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData
from mmyolo.models.dense_heads import YOLOv8Head
from torch.nn.functional import interpolate
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.inputs import detector, random_boxes
from teabud_mm.models.necks import BiFPN, GraphNeck, P2ABiFPN
from tests.helpers import needs_cpu_float16

STRIDES = dict(yolo11n=(8, 16, 32), yolo_lmtb=(8, 16, 32), tsf_net=(4, 8, 16))


@pytest.mark.parametrize("name", STRIDES)
def test_any_multiple_of_32_works(name):
    model = detector(name, classes=3).eval()
    for height, width in [(32, 32), (32, 96), (160, 96), (224, 352)]:
        with torch.no_grad():
            scores, _ = model(torch.rand(1, 3, height, width))
        assert [x.shape for x in scores] == [(1, 3, height // s, width // s) for s in STRIDES[name]]
    with pytest.raises(ValueError, match="multiples of 32"):
        model(torch.rand(1, 3, 48, 64))


@pytest.mark.parametrize("name", STRIDES)
def test_a_batch_of_background_reaches_every_parameter(name):
    model = detector(name).train()
    batch = dict(bboxes_labels=torch.zeros(0, 6), img_metas=[{}] * 2)
    losses = model(torch.rand(2, 3, 64, 64), batch, mode="loss")
    sum(losses.values()).backward()
    assert losses["loss_cls"] > 0
    assert losses["loss_bbox"] == losses["loss_dfl"] == 0
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


@needs_cpu_float16
def test_loss_in_mixed_precision_is_that_of_float32():
    head = detector("yolo11n").bbox_head.train()
    maps = [torch.randn(1, width, side, side) for width, side in ((64, 80), (128, 40), (256, 20))]
    with torch.no_grad():
        halved = [[x.half() for x in outputs] for outputs in head(maps)]
    targets = (torch.tensor([[0, 0, 20.0, 30, 600, 500]]), [{}])
    expected = head.loss_by_feat(*[[x.float() for x in outputs] for outputs in halved], *targets)
    with torch.autocast("cpu", torch.float16):
        assert head.loss_by_feat(*halved, *targets) == expected
    assert expected["loss_bbox"] > 0


def backbone_maps():
    torch.manual_seed(0)
    return [torch.randn(1, c, 32 >> n, 32 >> n) for n, c in enumerate((64, 128, 128, 256))]


def up(x):
    return interpolate(x, scale_factor=2)


def test_bifpn_wiring():
    neck, (b2, b3, b4, b5) = BiFPN([64, 128, 128, 256]), backbone_maps()
    nodes = neck.nodes

    def node(name, *maps):
        return nodes[name].block(sum(maps) / (len(maps) + 1e-4))

    l3, l4, l5 = nodes.l3.block(b3), nodes.l4.block(b4), nodes.l5.block(b5)
    t4 = node("t4", up(l5), l4)
    t3 = node("t3", up(t4), l3)
    o3 = node("o3", nodes.o3.resample[0](b2), l3, t3)
    o4 = node("o4", nodes.o4.resample[0](o3), l4, t4)
    o5 = node("o5", nodes.o5.resample[0](o4), l5)
    torch.testing.assert_close(neck([b2, b3, b4, b5]), (o3, o4, o5), atol=1e-3, rtol=0)


def test_p2a_bifpn_wiring():
    neck, (b2, b3, b4, b5) = P2ABiFPN([64, 128, 128, 256]), backbone_maps()
    nodes = neck.nodes

    def node(name, *maps):
        return nodes[name].block(torch.cat(maps, 1) / (len(maps) + 1e-4))

    t4 = node("t4", up(b5), b4)
    t3 = node("t3", up(t4), b3)
    o2 = node("o2", up(t3), b2)
    o3 = node("o3", nodes.o3.resample[0](o2), t3, b3)
    o4 = nodes.o4.block(torch.cat([nodes.o4.resample[0](o3), t4], 1))
    torch.testing.assert_close(neck([b2, b3, b4, b5]), (o2, o3, o4), atol=1e-3, rtol=0)


def test_a_neck_names_the_map_that_it_lacks():
    node = dict(inputs=["b2"], channels=8, block=dict(type="teabud_mm.Conv"))
    with pytest.raises(ValueError, match="reads b2"):
        GraphNeck([8, 8, 8], dict(o2=node), ["o2"])


@pytest.mark.parametrize(
    ("classes", "multi_label", "limit"), [(1, True, 300), (3, True, 20), (3, False, 20)]
)
@pytest.mark.parametrize("reach", [1, 6, 15])
def test_batched_selection_equals_mmyolos(classes, multi_label, limit, reach):
    head = detector("yolo11n", classes).bbox_head.eval()
    head.test_cfg.update(multi_label=multi_label, max_per_img=limit, nms_pre=2000)
    sizes = [(320 // stride, 256 // stride) for stride in (8, 16, 32)]
    # A crowded image, a sparse one and an empty one.
    logits = [
        torch.randn(3, classes, *x) + torch.tensor([-1, -9, -30]).view(3, 1, 1, 1) for x in sizes
    ]
    distances = [reach * (1 + torch.rand(3, 4, *size)) / 2 for size in sizes]
    meta = dict(
        ori_shape=(600, 400), scale_factor=(0.5, 0.53), pad_param=np.array([1, 1, 28, 28], "f")
    )
    ours = head.predict_by_feat(logits, distances, batch_img_metas=[meta] * 3)
    stock = YOLOv8Head.predict_by_feat(head, logits, distances, batch_img_metas=[meta] * 3)
    assert len(ours[0]) > 0 == len(ours[2])
    for actual, expected in zip(ours, stock, strict=True):
        torch.testing.assert_close(dict(actual.items()), dict(expected.items()))


@pytest.mark.parametrize("pad_shapes", [False, True])
def test_the_loss_is_mmyolos_for_either_form_of_labels(pad_shapes):
    head, rng = detector("tsf_net", 3).bbox_head.train(), np.random.default_rng(0)
    head.pad_shapes = pad_shapes
    outputs = head([torch.randn(2, c, 96 // s, 128 // s) for c, s in ((32, 4), (64, 8), (128, 16))])
    boxes, labels = torch.tensor(random_boxes(rng, 30, 96, (4, 70))), torch.arange(30) % 3
    instances = [
        InstanceData(bboxes=boxes[x], labels=labels[x]) for x in (slice(20), slice(20, 30))
    ]
    rows = torch.column_stack([torch.arange(30) // 20, labels, boxes])
    expected = YOLOv8Head.loss_by_feat(head, *outputs, rows, [{}] * 2)
    for form in (rows, instances):
        torch.testing.assert_close(head.loss_by_feat(*outputs, form, [{}] * 2), expected)


@pytest.mark.parametrize(("name", "cells"), [("yolo11n", 15), ("teabud_edge", 3)])
def test_the_width_of_a_fresh_box(name, cells):
    head = detector(name).eval().bbox_head.head_module
    _, distances = head([torch.zeros(1, width, 1, 1) for width in head.in_channels])
    widths = [(x[0, 0] + x[0, 2]).item() for x in distances]
    assert widths == pytest.approx([cells] * len(widths), abs=0.1)


@pytest.mark.parametrize("name", ["yolo11n", "yolo_lmtb", "tsf_net", "teabud_edge"])
def test_no_average_pool_pads(name):
    """On channels-last CUDA maps, torch before mid-2026 gives such a pool wrong gradients."""
    paddings = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if func is torch.ops.aten.avg_pool2d_backward.default:
                paddings.append(max(args[4]))
            return func(*args, **kwargs or {})

    with Watch():
        sum(x.sum() for x in detector(name).extract_feat(torch.rand(2, 3, 64, 64))).backward()
    assert set(paddings) == ({0} if name == "yolo_lmtb" else set())
