"""From a config as written to the literal one that runs.

A config gives ``data``, ``single_class`` and ``imgsz`` once, and no classes at all.
:func:`resolve` spreads them to every place that needs them.
"""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine import Config

from teabud_mm.annotations import LabelledImage, LabelledSet, read_dataset
from teabud_mm.annotations.layout import portable_name
from teabud_mm.config_files import DATASETS, RECIPES, find_config
from teabud_mm.engine.checkpoint import checkpoint_classes, plain, read_checkpoint
from teabud_mm.engine.stock_models import expand_stock_model, set_class_count
from teabud_mm.errors import UserError
from teabud_mm.files import write_atomically

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
RESIZES = ("YOLOv5KeepRatioResize", "LetterResize")
MAX_WORKERS = 8
MAX_IMGSZ = 8192
# The commands' settings, and the one place where a config holds each.
SETTING_KEYS = dict(
    data="data",
    single_class="single_class",
    recipe="recipe",
    imgsz="imgsz",
    epochs="train_cfg.max_epochs",
    batch="train_dataloader.batch_size",
    seed="randomness.seed",
)
AUGMENTATION = "train_dataloader.dataset.pipeline"
RECIPE_KEYS = (
    "optim_wrapper.optimizer",
    "default_hooks.param_scheduler",
    SETTING_KEYS["epochs"],
    SETTING_KEYS["batch"],
)


@contextmanager
def blaming_the_config() -> Iterator[None]:
    """What fails while parts are built from a config is a wrong key, type or value in it."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
        raise UserError(f"the config is wrong: {type(error).__name__}: {error}") from error


def get_key(cfg: Config, key: str) -> Any:
    value = cfg
    for name in key.split("."):
        value = value[name]
    return value


def set_key(cfg: Config, key: str, value: Any) -> None:
    parent, _, name = key.rpartition(".")
    (get_key(cfg, parent) if parent else cfg)[name] = value


def read_config(path: Path) -> Config:
    try:
        return Config.fromfile(path)
    except Exception as error:  # A config is the user's own program.
        raise UserError(f"cannot read the config {path}: {error}") from error


def load_config(name_or_path: str, options: dict | None = None, **settings: Any) -> Config:
    """Read a config; apply the ``settings`` that are not None, and last MM's dotted ``options``."""
    path = find_config(name_or_path)
    cfg = read_config(path)
    if "imgsz" not in cfg or "model" not in cfg:
        raise UserError(f"{path} must inherit from a teabud_mm config such as yolo_lmtb.py")
    recipe = settings.get("recipe")
    if recipe is not None:
        _apply_recipe(cfg, recipe)
    for name, value in settings.items():
        if value is not None:
            set_key(cfg, SETTING_KEYS[name], value)
    with blaming_the_config():
        cfg.merge_from_dict(options or {})
        expand_stock_model(cfg)
    return cfg


def _apply_recipe(cfg: Config, name: str) -> None:
    if name not in RECIPES:
        raise UserError(f"there is no recipe {name}; choose from {', '.join(RECIPES)}")
    recipe, keys = Config.fromfile(RECIPES[name]), list(RECIPE_KEYS)
    # Augmentation that is not its recipe's is the config's own, and stays.
    former = Config.fromfile(RECIPES.get(cfg.get("recipe"), RECIPES["quick"]))
    if plain(get_key(cfg, AUGMENTATION)) == plain(get_key(former, AUGMENTATION)):
        keys.append(AUGMENTATION)
    for key in keys:
        set_key(cfg, key, get_key(recipe, key))


def resolve(cfg: Config) -> tuple[Config, LabelledSet]:
    """Read the data, and return it with a copy of ``cfg`` in which every value is in place.

    To train, the classes come from the data. Without a ``train_dataloader`` they are those of
    the checkpoint in ``load_from``, and the data's are matched to them.
    """
    cfg = copy.deepcopy(cfg)
    check_imgsz(cfg.imgsz)
    expand_stock_model(cfg)
    cfg.data = portable_name(cfg.data)
    loaders = [cfg[name] for name in LOADERS if cfg.get(name)]
    if cfg.get("train_dataloader"):
        splits = [cfg[name].dataset.split for name in LOADERS[:2] if cfg.get(name)]
        model_knows = {}
    else:
        splits, saved = [cfg.test_dataloader.dataset.split], read_checkpoint(cfg.load_from)
        trained_on = set(saved["meta"]["trained_on"].tolist())
        model_knows = dict(classes=checkpoint_classes(saved), trained_on=trained_on)
    labelled = read_dataset(cfg.data, splits, single_class=cfg.single_class, **model_knows)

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
    return cfg, labelled


def default_data(cfg: Config, checkpoint: dict) -> str:
    """The config's data, if that is a folder of the user's; else the checkpoint's."""
    return checkpoint["meta"]["settings"]["data"] if cfg.data in DATASETS else cfg.data


def detection_limit(cfg: Config, images: Sequence[LabelledImage]) -> int:
    densest = max(len(image.xyxy) for image in images)
    return max(cfg.model.test_cfg.max_per_img, cfg.min_detections_per_label * densest)


def check_imgsz(imgsz: object) -> None:
    if not isinstance(imgsz, int) or imgsz % 32 or not 64 <= imgsz <= MAX_IMGSZ:
        raise UserError(
            f"the image size must be a multiple of 32 from 64 to {MAX_IMGSZ}, not {imgsz}"
        )


def write_config(cfg: Config, path: Path, **changes: Any) -> None:
    # MMEngine expands {{...}} even inside strings, where a class or folder name may have it.
    text = Config(cfg.to_dict() | changes).pretty_text.replace("{{", r"{\x7b")
    write_atomically(path, text.encode())


def _resize_steps(pipelines: list[list[dict]]) -> Iterator[dict]:
    return (step for steps in pipelines for step in steps if str(step["type"]).endswith(RESIZES))
