"""From a config as written to the literal one that runs.

A config gives ``data``, ``single_class`` and ``imgsz`` once, and no classes at all.
:func:`resolve` spreads them to every place that needs them.
"""

import copy
from collections.abc import Sequence
from typing import Any

from mmengine import Config

from teabud_mm.annotations import LabelledImage, LabelledSet, read_dataset
from teabud_mm.annotations.layout import portable_name
from teabud_mm.config.conventions import apply_conventions, dataset_configs, resize_steps
from teabud_mm.config.input_size import check_box_sizes, check_imgsz, input_side
from teabud_mm.config.stock_models import expand_stock_model, scale_objectness, set_class_count
from teabud_mm.devices import current_device
from teabud_mm.parallel import usable_cores

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
READING = ("encoding", "unlabelled")
MAX_WORKERS = 8


def read_config_data(cfg: Config, splits: Sequence[str] | None, **options: Any) -> LabelledSet:
    """Read the config's data by the config's settings. ``options`` are ``read_dataset``'s."""
    settings = {name: cfg.get(name) for name in READING}
    return read_dataset(
        options.pop("data", cfg.data), splits, single_class=cfg.single_class, **settings, **options
    )


def resolve(cfg: Config, labelled: LabelledSet) -> Config:
    """Return a copy of ``cfg`` in which every value is in place, given its data."""
    cfg = copy.deepcopy(cfg)
    cfg.imgsz = input_side(cfg)
    check_imgsz(cfg.imgsz)
    expand_stock_model(cfg)
    scale_objectness(cfg)
    apply_conventions(cfg)
    cfg.pop("given_keys", None)
    cfg.data = portable_name(cfg.data)
    for name, default in (
        dict.fromkeys((*READING, "tile_scale")) | dict(allow_leaks=False)
    ).items():
        cfg.setdefault(name, default)
    set_class_count(cfg.model, len(labelled.classes))
    if cfg.get("train_dataloader"):
        check_box_sizes(cfg, labelled.images)
    cfg.model.test_cfg.max_per_img = detection_limit(cfg, labelled.images)

    spread = {name: cfg[name] for name in ("imgsz", "single_class", "tile_scale", *READING)}
    on_gpu, pipelines = current_device().type == "cuda", [cfg.test_pipeline]
    for name in filter(cfg.get, LOADERS):
        loader = cfg[name]
        for dataset in dataset_configs(loader.dataset):
            dataset.update(spread, metainfo=dict(classes=labelled.classes))
            # Only the members of a ConcatDataset may have data of their own.
            if dataset is loader.dataset or "data" not in dataset:
                dataset.data = cfg.data
            pipelines += [dataset.pipeline] if name != LOADERS[0] else []
        if loader.get("num_workers") is None:
            # On a CPU, loading is a small part of a step, and workers would only take its cores.
            loader.num_workers = min(MAX_WORKERS, usable_cores()) if on_gpu else 0
        loader.persistent_workers = loader.num_workers > 0
        loader.pin_memory = on_gpu
    for step in resize_steps(pipelines):
        step["scale"] = (cfg.imgsz, cfg.imgsz)
    return cfg


def detection_limit(cfg: Config, images: Sequence[LabelledImage]) -> int:
    densest = max(len(image.objects) for image in images)
    return max(cfg.model.test_cfg.max_per_img, cfg.min_detections_per_label * densest)
