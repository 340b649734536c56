"""What MM's manuals teach has its effect in our configs, or is refused by name."""

import csv
import math

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook
from mmengine.registry import init_default_scope

from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.config.loading import load_config
from teabud_mm.datasets.collate import collate_samples
from teabud_mm.datasets.dataset import PhotoDataset
from teabud_mm.datasets.sample import get_objects
from teabud_mm.engine import jobs
from teabud_mm.engine.runner import TeabudRunner
from teabud_mm.errors import UserError
from tests.helpers import read_json, write_rectangles

MOSAIC = dict(type="teabud_mm.MosaicAffine", hsv=(0, 0, 0))
UNMOVED = MOSAIC | dict(mosaic=0, scale=0, translate=0, flip=0)
FLIP = dict(type="mmdet.RandomFlip", prob=1.0)
LOADING = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations", with_bbox=True)]
PLAIN_SGD = dict(_delete_=True, type="SGD", lr=0.01)
STEM, HEAD = "backbone.stem.conv.weight", "bbox_head.head_module.cls_preds.0.0.weight"


class Watch(Hook):
    """Records each batch's rate, and the weights before and after it."""

    priority = "LOW"

    def before_train(self, runner):
        self.rates, self.weights = [], []
        self.after_train_iter(runner)

    def before_train_iter(self, runner, **_):
        self.rates.append(runner.optim_wrapper.param_groups[0]["lr"])

    def after_train_iter(self, runner, **_):
        self.weights.append({x: runner.model.state_dict()[x].clone() for x in (STEM, HEAD)})

    def step(self, batch, name):
        return self.weights[batch + 1][name] - self.weights[batch][name]


@pytest.fixture
def train(small_config, tiny_set, tmp_path):
    """Trains on two batches an epoch, without validation unless the options bring it."""

    def run(options, epochs=1, validate=False):
        unscored = dict.fromkeys(() if validate else ("val_dataloader", "val_cfg", "val_evaluator"))
        cfg = load_config(
            str(small_config), unscored | options, data=str(tiny_set), epochs=epochs, batch=5
        )
        cfg.work_dir = str(tmp_path)
        runner, watch = TeabudRunner.from_cfg(cfg), Watch()
        runner.register_hook(watch)
        runner.train()
        watch.runner = runner
        return watch

    return run


def test_the_rate_follows_stock_schedulers(train):
    schedulers = [
        dict(type="LinearLR", start_factor=0.25, by_epoch=False, end=4),
        dict(type="MultiStepLR", milestones=[3], gamma=0.1),
    ]
    watch = train(dict(param_scheduler=schedulers), epochs=4)
    expected = 0.02 * np.array([0.25, 0.5, 0.75, 1, 1, 1, 0.1, 0.1])
    assert watch.rates == pytest.approx(expected)


def test_a_stock_scheduler_goes_on_after_resuming(small_config, tiny_set, tmp_path):
    options = dict(param_scheduler=[dict(type="ExponentialLR", gamma=0.5)])
    for epochs in (2, 4):
        jobs.train(
            str(small_config),
            tmp_path,
            resume=True,
            data=str(tiny_set),
            epochs=epochs,
            cfg_options=options,
        )
    history = csv.DictReader((tmp_path / "history.csv").read_text().splitlines())
    assert [float(row["lr"]) for row in history] == pytest.approx([0.02, 0.01, 0.005, 0.0025])


@pytest.mark.parametrize(
    "constructor", [{}, {"optim_wrapper.constructor": "DefaultOptimWrapperConstructor"}]
)
def test_a_layers_step_follows_its_rate(train, constructor):
    options = constructor | {
        "optim_wrapper.optimizer": PLAIN_SGD,
        "param_scheduler": [dict(type="ConstantLR", factor=1)],
    }
    plain = train(options)
    slow = train(options | {"optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult": 0.25})
    assert plain.step(0, STEM).abs().max() > 1e-4
    torch.testing.assert_close(slow.step(0, STEM), plain.step(0, STEM) / 4, rtol=0, atol=1e-6)
    torch.testing.assert_close(slow.step(0, HEAD), plain.step(0, HEAD))


def test_accumulative_counts_says_when_the_weights_move(train):
    watch = train({"optim_wrapper.accumulative_counts": 3}, epochs=3)
    assert [bool(watch.step(x, STEM).any()) for x in range(6)] == [False, False, True] * 2


def test_the_amp_wrapper_computes_in_its_type(train):
    exact = train({})
    mixed = train({"optim_wrapper.type": "AmpOptimWrapper", "optim_wrapper.dtype": "bfloat16"})
    losses = [x.runner.message_hub.get_scalar("train/loss").current() for x in (exact, mixed)]
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.2)


@pytest.mark.parametrize(
    ("wrapper", "photos"),
    [
        (dict(type="RepeatDataset", times=3), 30),
        (dict(type="ClassBalancedDataset", oversample_thr=3.5), 20),  # The root of 3.5 rounds to 2.
        (dict(type="ConcatDataset"), 10 + 3),
    ],
)
def test_dataset_wrappers_lengthen_the_epoch(train, wrapper, photos):
    inner = dict(type="teabud_mm.PhotoDataset", pipeline=[MOSAIC])
    members = (
        dict(datasets=[inner, inner | dict(split="test")])
        if "Concat" in wrapper["type"]
        else dict(dataset=inner)
    )
    watch = train({"train_dataloader.dataset": dict(wrapper, _delete_=True, **members)})
    assert len(watch.rates) == math.ceil(photos / 5)


def test_stock_hooks_keep_checkpoints_and_stop_early(train, tmp_path):
    stopper = dict(
        type="EarlyStoppingHook", monitor="map50", rule="greater", min_delta=1, patience=3
    )
    options = {
        "default_hooks.checkpoint": dict(type="CheckpointHook", interval=1, max_keep_ckpts=2),
        "custom_hooks": [stopper, dict(type="EMAHook", momentum=0.5)],
        "train_cfg.val_interval": 1,
    }
    watch = train(options, epochs=9, validate=True)
    assert sorted(x.name for x in tmp_path.glob("epoch_*.pth")) == ["epoch_3.pth", "epoch_4.pth"]
    average = watch.weights[1][STEM]
    for weights in watch.weights[2:]:
        average = (average + weights[STEM]) / 2
    torch.testing.assert_close(read_checkpoint(tmp_path / "epoch_4.pth").state_dict[STEM], average)
    assert read_json(tmp_path / "metrics.json")["images"] == 4


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"optim_wrapper.type": "ApexOptimWrapper"}, "ApexOptimWrapper"),
        ({"optim_wrapper.paramwise_cfg.custom_keys.bakbone.lr_mult": 0.1}, "bakbone"),
        ({"train_cfg.type": "IterBasedTrainLoop"}, "EpochBasedTrainLoop"),
        ({"train_dataloader.dataset.type": "YOLOv5CocoDataset"}, "YOLOv5CocoDataset"),
        ({"train_dataloader.dataset.filter_cfg.bbox_min_size": 4}, "bbox_min_size"),
        ({"train_dataloader.collate_fn.type": "yolov5_collate"}, "collate_samples"),
        ({"default_hooks.checkpoint.save_best": "coco/bbox_mAP"}, "save_best"),
        ({"test_pipeline.1.scale": (320, 320)}, "imgsz"),
    ],
)
def test_what_cannot_work_is_refused_by_name(train, options, name):
    with pytest.raises(UserError, match=name):
        train(options)


@pytest.fixture(scope="module")
def rectangles(tmp_path_factory):
    init_default_scope("mmyolo")
    return write_rectangles(tmp_path_factory.mktemp("rectangles"), 12)


def samples(data, *pipeline):
    dataset = PhotoDataset(data, imgsz=160, pipeline=pipeline)
    dataset.start_epoch(0, mosaic=True)
    return [dataset[index] for index in range(len(dataset))]


def assert_boxes_on_their_pixels(some):
    batch, checked = collate_samples(some), 0
    for index, _, x1, y1, x2, y2 in batch["data_samples"]["bboxes_labels"].round().int().tolist():
        white = batch["inputs"][index].amin(0) > 160
        if min(x2 - x1, y2 - y1) > 6 and min(x1, y1) > 2:
            assert white[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].all()
            assert not white[(y1 + y2) // 2, x1 - 3]
            checked += 1
    assert checked > 15


@pytest.mark.parametrize(
    "pipeline",
    [
        [MOSAIC, dict(type="mmdet.RandomCrop", crop_size=(128, 96))],
        [FLIP, MOSAIC, FLIP, dict(type="mmdet.PackDetInputs", meta_keys=())],
        [dict(type="mmdet.RandomCrop", crop_size=(80, 120)), UNMOVED],
        [*LOADING, MOSAIC],
        [dict(type="Mosaic", img_scale=(160, 160), pre_transform=LOADING), FLIP],
    ],
)
def test_boxes_stay_on_their_pixels_through_stock_transforms(rectangles, pipeline):
    assert_boxes_on_their_pixels(samples(rectangles, *pipeline))


def test_mmyolos_mosaic_gets_the_labels_of_its_partners(rectangles):
    stock = dict(type="Mosaic", img_scale=(160, 160), pre_transform=LOADING)
    assert min(len(get_objects(sample)) for sample in samples(rectangles, stock)) > 6


def test_a_flip_before_the_mosaic_takes_effect(rectangles):
    plain, flipped = (samples(rectangles, *first, UNMOVED)[0] for first in ([], [FLIP]))
    assert np.array_equal(flipped["img"], plain["img"][:, ::-1])
    np.testing.assert_allclose(
        get_objects(flipped).xyxy[:, 0], 160 - get_objects(plain).xyxy[:, 2], atol=1e-3
    )


def test_albumentations(rectangles):
    pytest.importorskip("albumentations")
    step = dict(
        type="mmdet.Albu",
        transforms=[dict(type="VerticalFlip", p=1.0)],
        bbox_params=dict(
            type="BboxParams",
            format="pascal_voc",
            label_fields=["gt_bboxes_labels", "gt_ignore_flags"],
        ),
        keymap=dict(img="image", gt_bboxes="bboxes"),
    )
    flipped = samples(rectangles, UNMOVED, step)
    assert np.array_equal(flipped[0]["img"], samples(rectangles, UNMOVED)[0]["img"][::-1])
    assert_boxes_on_their_pixels(flipped)
