"""A config and its data as a checkpoint saw them, for scoring, converting and predicting."""

from collections.abc import Sequence
from contextlib import suppress
from logging import WARNING
from pathlib import Path
from typing import Any, Literal

from mmengine import Config, ConfigDict, print_log

from teabud_mm.annotations import LabelledImage, LabelledSet
from teabud_mm.annotations.layout import portable_name
from teabud_mm.annotations.leaks.seen import find_leaked
from teabud_mm.annotations.reader import list_photos
from teabud_mm.annotations.screening import leaked_from_train
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.checkpoints.migrations import upgrade_run_config
from teabud_mm.checkpoints.saved_model import INITIALISERS, SCALING
from teabud_mm.config.building import config_errors
from teabud_mm.config.loading import data_or_default, load_config
from teabud_mm.config.resolving import read_config_data
from teabud_mm.config.values import differences, get_key, plain, without_keys
from teabud_mm.config_files import CONFIG_DIR, find_config
from teabud_mm.errors import UserError
from teabud_mm.runtime.tiles import Tiling, tiling_for

# These change what the same weights find, and the checkpoint may set them, being plain numbers.
RULES = (
    "multi_label",
    "score_thr",
    "nms_pre",
    "max_per_img",
    "nms.iou_threshold",
    "nms.class_agnostic",
)
# These matter only while a model trains, or are set from the data.
TRAINING_ONLY = ("frozen_stages", "norm_eval", "start_small", "num_classes", "max_per_img")


def config_as_trained(
    config: str, checkpoint: Checkpoint, options: dict | None = None, **settings: Any
) -> Config:
    """Load a config for a checkpoint.

    A packaged config only names the model, so it takes the checkpoint's thresholds and NMS. A
    file of the user's is followed as it is written, and each difference is announced.

    Args:
        options: MM's dotted options, which win over both.
        settings: Those of ``load_config``. The data, how it is read, and the image size default
            to the checkpoint's.
    """
    saved, options = checkpoint.meta.settings, options or {}
    packaged = find_config(config).resolve().is_relative_to(CONFIG_DIR.resolve())
    data = data_or_default(load_config(config), saved.data)
    given = {name: value for name, value in settings.items() if value is not None}
    defaults: dict = dict(data=data, single_class=saved.single_class, imgsz=saved.imgsz)
    if portable_name(given.get("data", data)) == saved.data:
        defaults.update(encoding=saved.encoding, unlabelled=saved.unlabelled)
    cfg = load_config(
        config, (_rules(checkpoint) if packaged else {}) | options, **defaults | given
    )
    upgrade_run_config(cfg)
    changes = [
        change
        for change in differences(_network(checkpoint.meta.model), _network(cfg.model), ".model")
        if not change.startswith(tuple(options))
    ]
    if changes and packaged:
        raise UserError(
            f"{checkpoint.path} is of another model than {config}: {'; '.join(changes[:3])[:400]}. "
            "Give the config.py of its work folder"
        )
    for change in changes:
        print_log(f"{config} differs from {checkpoint.path}: {change}", "current", WARNING)
    return cfg


def read_scoring_data(cfg: Config, checkpoint: Checkpoint, splits: Sequence[str]) -> LabelledSet:
    """Read the config's data, with its classes matched to the checkpoint's by name."""
    return read_config_data(cfg, splits, classes=checkpoint.classes, seen=checkpoint.seen)


def leaked_photos(
    cfg: Config, checkpoint: Checkpoint, images: Sequence[LabelledImage]
) -> set[Path]:
    """Return those of ``images`` that show pixels on which the checkpoint has trained."""
    if not checkpoint.seen:  # Imported weights do not say what they saw.
        return leaked_from_train(cfg.data, images, cfg.get("encoding"))
    scored = [image.path for image in images]
    return find_leaked(scored, checkpoint.seen, photos_at_hand(checkpoint, cfg))


def photos_at_hand(checkpoint: Checkpoint, cfg: Config) -> set[Path]:
    """Find the files of the checkpoint's training photos, in the config's data and in its own."""
    saved = checkpoint.meta.settings
    sets = {saved.data: saved.encoding, portable_name(cfg.data): cfg.get("encoding")}
    return checkpoint.seen.among(
        [x for data in sets for x in list_photos(data, encoding=sets[data])]
    )


def _rules(checkpoint: Checkpoint) -> dict:
    rules = {}
    for key in RULES:
        with suppress(LookupError, TypeError):
            value = get_key(checkpoint.meta.model, f"test_cfg.{key}")
            if isinstance(value, int | float):
                rules[f"model.test_cfg.{key}"] = value
    return rules


def _network(model: dict) -> Any:
    """Return the parts of a model's config that decide its results."""
    with config_errors():
        own = ConfigDict(model)
        parts = {name: own.get(name) for name in ("backbone", "neck", "test_cfg")}
        parts["bbox_head"] = dict(head_module=own.bbox_head.head_module)
        parts["data_preprocessor"] = {name: own.data_preprocessor.get(name) for name in SCALING}
    return without_keys(plain(parts), (*INITIALISERS, *TRAINING_ONLY))


def scoring_tiling(
    checkpoint: Checkpoint, labelled: LabelledSet, asked: Tiling | Literal[False] | None = None
) -> Tiling | Literal[False]:
    """A model that trained on tiles is scored with tiles, unless the data is cut already."""
    return (
        tiling_for(None if "tile" in labelled.settings else checkpoint.tile_scale, asked) or False
    )
