"""From a config as written to the literal one that runs.

A config gives ``data``, ``single_class`` and ``imgsz`` once, and no classes at all.
:func:`resolve` spreads them to every place that needs them.
"""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from mmengine import Config

from teabud_mm.annotations import LabelledImage, LabelledSet, read_dataset
from teabud_mm.annotations.layout import portable_name
from teabud_mm.config.stock_models import expand_stock_model, set_class_count
from teabud_mm.errors import UserError

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
RESIZES = ("YOLOv5KeepRatioResize", "LetterResize")
READING = ("encoding", "unlabelled")
MAX_WORKERS = 8
MAX_IMGSZ = 8192


def read_config_data(cfg: Config, splits: Sequence[str] | None, **options: Any) -> LabelledSet:
    """Read the config's data by the config's settings. ``options`` are ``read_dataset``'s."""
    settings = {name: cfg.get(name) for name in READING}
    return read_dataset(cfg.data, splits, single_class=cfg.single_class, **settings, **options)


def resolve(cfg: Config, labelled: LabelledSet) -> Config:
    """Return a copy of ``cfg`` in which every value is in place, given its data."""
    cfg = copy.deepcopy(cfg)
    check_imgsz(cfg.imgsz)
    expand_stock_model(cfg)
    cfg.data = portable_name(cfg.data)
    loaders = [cfg[name] for name in LOADERS if cfg.get(name)]
    for name, default in (dict.fromkeys(READING) | dict(allow_leaks=False)).items():
        cfg.setdefault(name, default)
    set_class_count(cfg.model, len(labelled.classes))
    if cfg.get("train_dataloader"):
        _check_box_sizes(cfg, labelled.images)
    cfg.model.test_cfg.max_per_img = detection_limit(cfg, labelled.images)
    for loader in loaders:
        loader.dataset.update(
            data=cfg.data,
            imgsz=cfg.imgsz,
            single_class=cfg.single_class,
            **{name: cfg[name] for name in READING},
            metainfo=dict(classes=labelled.classes),
        )
        if loader.get("num_workers") is None:
            # On a CPU, loading is a small part of a step, and workers would only take its cores.
            workers = min(MAX_WORKERS, os.cpu_count() or 1)
            loader.num_workers = workers if torch.cuda.is_available() else 0
        loader.persistent_workers = loader.num_workers > 0
        loader.pin_memory = torch.cuda.is_available()
    for step in _resize_steps(
        [cfg.test_pipeline, *(loader.dataset.pipeline for loader in loaders)]
    ):
        step["scale"] = (cfg.imgsz, cfg.imgsz)
    return cfg


def largest_box(cfg: Config) -> float:
    """Return the longest side, in input pixels, of a box that the model can draw."""
    head = cfg.model.bbox_head.head_module
    if not head.type.endswith(("YOLO11HeadModule", "YOLOv8HeadModule")):
        return math.inf
    # Each side is at most reg_max - 1 cells away from the cell that predicts it.
    return 2 * (head.get("reg_max", 16) - 1) * max(head.featmap_strides)


def _check_box_sizes(cfg: Config, images: Sequence[LabelledImage]) -> None:
    limit = largest_box(cfg)
    shares = np.array([image.objects.wh.max(initial=0) / max(image.size_wh) for image in images])
    too_large = shares * cfg.imgsz > limit + 0.5
    if too_large.any():
        longest = shares.max() * cfg.imgsz
        models = "yolo11n, yolo_lmtb or teabud_large, which draw up to 960 px; or " * int(
            longest <= 960
        )
        raise UserError(
            f"this model cannot draw a box over {limit} px, but at --imgsz {cfg.imgsz} "
            f"{too_large.sum()} photo(s) have a larger label, up to {longest:.0f} px in "
            f"{images[int(shares.argmax())].path}. Train {models}with --imgsz "
            f"{int((limit + 0.5) / shares.max()) // 32 * 32} or less"
        )


def detection_limit(cfg: Config, images: Sequence[LabelledImage]) -> int:
    densest = max(len(image.objects) for image in images)
    return max(cfg.model.test_cfg.max_per_img, cfg.min_detections_per_label * densest)


def check_imgsz(imgsz: object) -> None:
    if not isinstance(imgsz, int) or imgsz % 32 or not 64 <= imgsz <= MAX_IMGSZ:
        raise UserError(
            f"the image size must be a multiple of 32 from 64 to {MAX_IMGSZ}, not {imgsz}"
        )


def _resize_steps(pipelines: list[list[dict]]) -> Iterator[dict]:
    return (step for steps in pipelines for step in steps if str(step["type"]).endswith(RESIZES))
