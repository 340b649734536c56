"""From a config as written to the literal one that runs.

A config gives ``data``, ``single_class`` and ``imgsz`` once, and no classes at all.
:func:`resolve` spreads them to every place that needs them.
"""

import copy
import os
from collections.abc import Iterator, Sequence

import torch
from mmengine import Config

from teabud_mm.annotations import LabelledImage, LabelledSet
from teabud_mm.annotations.layout import portable_name
from teabud_mm.config.stock_models import expand_stock_model, set_class_count
from teabud_mm.errors import UserError

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
RESIZES = ("YOLOv5KeepRatioResize", "LetterResize")
MAX_WORKERS = 8
MAX_IMGSZ = 8192


def resolve(cfg: Config, labelled: LabelledSet) -> Config:
    """Return a copy of ``cfg`` in which every value is in place, given its data."""
    cfg = copy.deepcopy(cfg)
    check_imgsz(cfg.imgsz)
    expand_stock_model(cfg)
    cfg.data = portable_name(cfg.data)
    loaders = [cfg[name] for name in LOADERS if cfg.get(name)]
    set_class_count(cfg.model, len(labelled.classes))
    cfg.model.test_cfg.max_per_img = detection_limit(cfg, labelled.images)
    for loader in loaders:
        loader.dataset.update(
            data=cfg.data,
            imgsz=cfg.imgsz,
            single_class=cfg.single_class,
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
