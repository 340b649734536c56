"""Our parts in MMYOLO's models, and our configs under the stock tools."""

import json
import subprocess
import sys
from importlib.resources import files

import pytest
import torch
from mmengine import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner import load_checkpoint

from benchmarks.inputs import detector
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.config_files import CONFIGS
from teabud_mm.engine import jobs
from teabud_mm.errors import UserError
from tests.helpers import read_json, write_canopy
from tests.plugging.test_mmdetection import BACKBONE, WIDTHS

from mmdet.apis import DetInferencer, inference_detector, init_detector  # isort: skip

YOLOV8 = "yolov8/yolov8_n_syncbn_fast_8xb16-500e_coco.py"
RTMDET = "rtmdet/rtmdet_tiny_syncbn_fast_8xb32-300e_coco.py"
BATCH = dict(
    bboxes_labels=torch.tensor([[0, 0, 10.0, 10, 50, 60]]),
    img_metas=[dict(batch_input_shape=(96, 96))] * 2,
)


@pytest.mark.parametrize(("name", "in_channels"), [(YOLOV8, [64] * 3), (RTMDET, 64)])
def test_our_backbone_and_neck_under_a_stock_head(name, in_channels):
    init_default_scope("mmyolo")
    config = Config.fromfile(str(files("mmyolo") / ".mim/configs" / name)).model
    config.backbone = BACKBONE
    config.neck = dict(type="teabud_mm.BiFPN", in_channels=WIDTHS, out_channels=64)
    config.bbox_head.head_module.update(in_channels=in_channels, widen_factor=1.0)
    model = MODELS.build(config)
    model.init_weights()
    sum(model(torch.rand(2, 3, 96, 96), BATCH, mode="loss").values()).backward()
    assert all(
        x.grad is not None for part in (model.backbone, model.neck) for x in part.parameters()
    )


@pytest.mark.parametrize(("package", "name"), [("mmyolo", "yolo_lmtb"), ("mmdet", "tsf_net")])
def test_the_stock_train_and_test_scripts(tiny_set, tmp_path, package, name):
    def run(script, *arguments):
        launch = "import runpy, sys, teabud_mm; runpy.run_path(sys.argv.pop(1), None, '__main__')"
        path = files(package) / f".mim/tools/{script}.py"
        subprocess.run([sys.executable, "-c", launch, path, *arguments], cwd=tmp_path, check=True)

    options = [
        f"data={tiny_set}",
        "imgsz=64",
        "train_cfg.max_epochs=1",
        "train_dataloader.batch_size=4",
    ]
    run("train", CONFIGS[name], "--work-dir", "run", "--cfg-options", *options)
    run("test", "run/config.py", "run/best.pth", "--work-dir", "scored")
    trained, scored = (
        json.loads((tmp_path / x / "predictions.json").read_text()) for x in ("run", "scored")
    )
    assert trained == scored != []
    assert read_checkpoint(tmp_path / "run/best.pth").to_dict()["meta"]["settings"]["imgsz"] == 64


def test_inference_detector_and_det_inferencer_agree(tiny_run, tmp_path):
    photo = str(write_canopy(tmp_path / "a.jpg", (200, 120)))
    paths = str(tiny_run / "config.py"), str(tiny_run / "best.pth")
    expected = inference_detector(init_detector(*paths, device="cpu"), photo)
    inferencer = DetInferencer(*paths, device="cpu", scope="mmyolo", show_progress=False)
    (found,) = inferencer(photo, out_dir=str(tmp_path), return_datasamples=True)["predictions"]
    assert len(found.pred_instances) > 0
    assert torch.equal(found.pred_instances.bboxes, expected.pred_instances.bboxes)
    assert inferencer.model.dataset_meta["classes"] == ("synthetic bud",)
    assert (tmp_path / "vis/a.jpg").is_file()


def test_another_class_count_may_be_fine_tuned_but_not_run(tiny_run, tmp_path):
    photo, checkpoint = str(write_canopy(tmp_path / "a.jpg", (64, 64))), str(tiny_run / "best.pth")
    options = {"model.bbox_head.head_module.num_classes": 3}
    model = init_detector(
        str(tiny_run / "config.py"), checkpoint, device="cpu", cfg_options=options
    )
    with pytest.raises(UserError, match="has 1 classes and the config 3"):
        inference_detector(model, photo)
    load_checkpoint(model, checkpoint)
    model.train()(torch.rand(2, 3, 96, 96), BATCH, mode="loss")
    assert "pred_instances" in inference_detector(model.eval(), photo)


def test_tensorboard(tiny_set, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    options = {
        "visualizer.vis_backends": [dict(type="TensorboardVisBackend")],
        "default_hooks.logger.interval": 1,
    }
    jobs.train(
        "yolo11n", tmp_path, data=str(tiny_set), imgsz=64, epochs=1, batch=4, cfg_options=options
    )
    (file,) = tmp_path.rglob("events.out.*")
    assert {"loss", "map50"} <= set(events.EventAccumulator(str(file)).Reload().Tags()["scalars"])


@pytest.mark.parametrize("name", ["yolov5n", "yolov6n", "yolov7_tiny", "yolox_tiny", "yolov10n"])
def test_other_heads_train_and_score_under_our_runner(tiny_set, tmp_path, name):
    # After one epoch every mAP is 0, so the boxes themselves are compared.
    options = {"model.test_cfg.score_thr": 1e-9}
    jobs.train(name, tmp_path, data=str(tiny_set), imgsz=96, epochs=1, batch=5, cfg_options=options)
    jobs.test(name, tmp_path / "best.pth", cfg_options=options)
    trained, scored = (
        read_json(x / "predictions.json") for x in (tmp_path, tmp_path / "best_on_val")
    )
    assert len({row["score"] for row in trained}) > 1
    assert scored == trained


def test_yolov5s_loss_weights_follow_the_classes_and_size_as_in_its_own_config():
    head = detector("yolov5n", classes=8).bbox_head
    assert (head.loss_cls.loss_weight, head.loss_obj.loss_weight) == pytest.approx((0.05, 1.0))


def test_importing_all_of_us_changes_no_result_of_a_stock_model():
    script = (
        "import sys, torch, teabud_mm\n"  # For the NMS that mmcv-lite lacks.
        "from mmengine import Config\n"
        "from mmengine.registry import MODELS, init_default_scope\n"
        "from mmdet.structures import DetDataSample\n"
        "def digest():\n"
        "    init_default_scope('mmyolo'); torch.manual_seed(0)\n"
        "    config = Config.fromfile(sys.argv[1]).model; config.test_cfg.score_thr = 0\n"
        "    model = MODELS.build(config); model.init_weights()\n"
        "    sample = DetDataSample(metainfo=dict(ori_shape=(64, 64), scale_factor=(1, 1)))\n"
        "    (found,) = model.eval()(torch.rand(1, 3, 64, 64), [sample], 'predict')\n"
        "    return found.pred_instances.bboxes.tolist(), found.pred_instances.scores.tolist()\n"
        "before = digest()\n"
        "import importlib, pkgutil\n"
        "for part in ('models', 'datasets', 'engine', 'evaluation'):\n"
        "    path = importlib.import_module(f'teabud_mm.{part}').__path__\n"
        "    for module in pkgutil.walk_packages(path, f'teabud_mm.{part}.'):\n"
        "        importlib.import_module(module.name)\n"
        "assert before[0] and digest() == before"
    )
    config = files("mmyolo") / ".mim/configs" / YOLOV8
    subprocess.run([sys.executable, "-c", script, config], check=True)
