import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from mmcv.transforms import Compose
from mmengine.registry import init_default_scope
from torchvision.ops import boxes as box_ops

from benchmarks.inputs import random_boxes
from teabud_mm.config.loading import load_config
from teabud_mm.errors import UserError
from teabud_mm.inference import describe_model
from teabud_mm.instances import Instances
from teabud_mm.runtime import nms
from teabud_mm.runtime.bundle import read_bundle
from teabud_mm.runtime.decode import detect
from teabud_mm.runtime.letterbox import letterbox


@pytest.mark.parametrize("frame_wh", [(96, 96), (160, 96), (64, 128)])
def test_the_letterbox_is_mmyolos(frame_wh):
    init_default_scope("mmyolo")
    steps = Compose(
        [dict(step, scale=frame_wh) for step in load_config("yolo11n").test_pipeline[1:3]]
    )
    rng = np.random.default_rng(0)
    for height, width in [frame_wh[::-1], (49, 49), *rng.integers(20, 400, (100, 2)).tolist()]:
        photo = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
        theirs, (pixels, placement) = steps(dict(img=photo)), letterbox(photo, frame_wh)
        np.testing.assert_array_equal(pixels, theirs["img"])
        assert placement.scale_xy == pytest.approx(theirs["scale_factor"])
        assert placement.offset_xy == tuple(theirs["pad_param"][[2, 0]])


@pytest.mark.parametrize("seed", range(40))
def test_nms_is_torchvisions(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(nms, "BLOCK", rng.choice([50, 4096]))
    count, iou = rng.choice([0, 1, 30, 900]), rng.choice([0.0, 0.3, 0.7, 1.0])
    xyxy = random_boxes(rng, count, rng.choice([70, 400]), (rng.choice([0, 30]), 60))
    found = Instances(xyxy, rng.integers(3, size=count), rng.random(count, np.float32))
    tensors = map(torch.from_numpy, (found.xyxy, found.confidence, found.class_id))
    expected = box_ops._batched_nms_vanilla(*tensors, iou).numpy()
    for limit in (None, 20):
        np.testing.assert_array_equal(
            nms.suppress(found, iou, limit, per_class=True).xyxy, xyxy[expected[:limit]]
        )
    across_classes = box_ops.nms(torch.from_numpy(xyxy), torch.from_numpy(found.confidence), iou)
    np.testing.assert_array_equal(nms.suppress(found, iou).xyxy, xyxy[across_classes.numpy()])


@pytest.mark.parametrize("strides", [(8, 16), (8, 16, 32), (4, 8, 16, 32)])
def test_a_hand_worked_cell_at_each_level(strides):
    spec = replace(describe_model(load_config("yolo11n"), "ab"), strides=strides, confidence=0.5)
    shapes = [(1, x, 64 // s, 96 // s) for s in strides for x in (64, 2)]
    outputs = {x: np.zeros(shape, "f") for x, shape in zip(spec.output_names, shapes, strict=True)}
    assert len(detect(outputs, spec)) == len(detect(outputs, replace(spec, confidence=0))) == 0
    for level, stride in enumerate(strides):
        logits, scores = outputs[f"boxes_{stride}"], outputs[f"scores_{stride}"]
        scores[0, :, 1, 2] = 0.5, 0.9 - level / 10
        # Left 1, top 0, right between 2 and 3, bottom 15. Such logits overflow a careless softmax.
        logits[0, [1, 16, 32 + 2, 32 + 3, 48 + 15], 1, 2] = 200
    found = detect(outputs, spec, per_class=True)
    assert found.class_id.tolist() == [1] * len(strides) + [0] * len(strides)
    np.testing.assert_allclose(found.xyxy, np.outer(strides * 2, [1.5, 1.5, 5, 16.5]))
    assert len(detect(outputs, replace(spec, multi_label=False), per_class=True)) == len(strides)
    assert detect(outputs, spec).class_id.tolist() == [1] * len(strides)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(format_version=3), "upgrade teabud_mm"),
        (dict(sha256="0"), "is not the file"),
        (dict(backend="tensorrt"), "tensorrt"),
        (dict(size_wh=[96]), "length 2.*size_wh"),
        (dict(confidence="0.5"), "got `str`.*confidence"),
        (dict(classes="bud"), "got `str`.*classes"),
        (dict(output_names=["dets"]), "output_names must be"),
    ],
)
def test_a_damaged_bundle_is_named(deployed, tmp_path, change, message):
    file = shutil.copytree(deployed("onnxruntime_raw"), tmp_path / "copy") / "bundle.json"
    metadata = json.loads(file.read_text())
    file.write_text(json.dumps(metadata), "utf-8-sig")
    assert read_bundle(file).spec.size_wh == (96, 96)
    file.write_text(json.dumps(metadata | change))
    with pytest.raises(UserError, match=message):
        read_bundle(file.parent)
