"""Our backbone and necks in MMDetection's detectors. Nothing here needs MMYOLO."""

from importlib.resources import files

import mmcv
import pytest
import torch
from mmengine import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.structures import InstanceData

import teabud_mm  # noqa: F401

from mmdet.structures import DetDataSample  # isort: skip

STAGES = ("p2", "p3", "p4", "p5")
BACKBONE = dict(
    type="teabud_mm.YOLO11Backbone",
    blocks={stage: dict(type="teabud_mm.MERCA") for stage in STAGES},
    tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.DHTST")],
    out_indices=(1, 2, 3, 4),
)
WIDTHS = [64, 128, 128, 256]
needs_compiled_mmcv = pytest.mark.skipif(
    not any(x.name.startswith("_ext.") for x in files(mmcv).iterdir()),
    reason="RoIAlign needs compiled mmcv",
)


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmdet")
    torch.manual_seed(0)


def stock_model(name):
    return Config.fromfile(
        str(files("mmdet") / f".mim/configs/_base_/models/{name}_r50_fpn.py")
    ).model


def assert_learns(config):
    model = MODELS.build(config)
    model.init_weights()
    boxes = InstanceData(bboxes=torch.tensor([[20.0, 30, 70, 90]]), labels=torch.tensor([0]))
    shapes = dict(img_shape=(128, 128), ori_shape=(128, 128), scale_factor=(1.0, 1.0))
    samples = [DetDataSample(gt_instances=boxes, metainfo=shapes) for _ in range(2)]
    batch = model.data_preprocessor(
        dict(inputs=list(torch.rand(2, 3, 128, 128) * 255), data_samples=samples), True
    )
    optimizer, losses = torch.optim.Adam(model.parameters(), 2e-4), []
    for _ in range(8):
        losses.append(model.parse_losses(model(**batch, mode="loss"))[0])
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.98 * losses[0]
    assert model.backbone.stem.conv.weight.grad.any()
    assert len(model.eval()(**batch, mode="predict")) == 2


@pytest.mark.parametrize(
    "name", ["retinanet", pytest.param("faster-rcnn", marks=needs_compiled_mmcv)]
)
def test_our_backbone_under_a_stock_detector(name):
    model = stock_model(name)
    model.backbone, model.neck.in_channels = BACKBONE, WIDTHS
    assert_learns(model)


@pytest.mark.parametrize(
    ("neck", "strides"),
    [
        (dict(type="teabud_mm.BiFPN", out_channels=64), [8, 16, 32]),
        (dict(type="teabud_mm.P2ABiFPN", out_channels=[64] * 3), [4, 8, 16]),
    ],
)
def test_our_necks_under_retinanet(neck, strides):
    model = stock_model("retinanet")
    model.backbone, model.neck = BACKBONE, dict(neck, in_channels=WIDTHS)
    model.bbox_head.update(in_channels=64, feat_channels=64)
    model.bbox_head.anchor_generator.strides = strides
    assert_learns(model)


@pytest.mark.parametrize(
    ("frozen_stages", "norm_eval"), [(-1, False), (0, False), (2, False), (1, True)]
)
def test_frozen_stages_and_norm_eval(frozen_stages, norm_eval):
    backbone = MODELS.build(dict(BACKBONE, frozen_stages=frozen_stages, norm_eval=norm_eval))
    stages = [backbone.stem, *backbone.stages.values()]
    for index, stage in enumerate(stages):
        assert {x.requires_grad for x in stage.parameters()} == {index > frozen_stages}
    backbone.eval().train()(torch.rand(2, 3, 64, 64))
    for index, stage in enumerate(stages):
        counts = {int(x) for name, x in stage.named_buffers() if name.endswith("tracked")}
        assert counts == {int(index > frozen_stages and not norm_eval)}


def test_out_indices_and_init_cfg(tmp_path):
    weights = {name: x + 1 for name, x in MODELS.build(BACKBONE).state_dict().items()}
    torch.save(dict(state_dict={f"backbone.{x}": weights[x] for x in weights}), tmp_path / "a.pth")
    pretrained = dict(type="Pretrained", checkpoint=str(tmp_path / "a.pth"), prefix="backbone.")
    config = stock_model("retinanet")
    config.backbone, config.neck.in_channels = dict(BACKBONE, init_cfg=pretrained), WIDTHS
    model = MODELS.build(config)
    model.init_weights()
    torch.testing.assert_close(dict(model.backbone.state_dict()), weights)

    maps = MODELS.build(dict(BACKBONE, out_indices=(0, 3)))(torch.rand(2, 3, 64, 64))
    assert [x.shape[1:] for x in maps] == [(16, 32, 32), (128, 4, 4)]
    for wrong in (dict(out_indices=(5,)), dict(frozen_stages=5)):
        with pytest.raises(ValueError, match="to 4"):
            MODELS.build(dict(BACKBONE, **wrong))
