"""A model's config from the description in its checkpoint, which may come from anyone.

An MM registry imports and calls whatever a ``type`` names. So the description may only fill in
our own base config, and each of its strings must be one that our own blocks use.
"""

import re
from collections.abc import Iterator

from mmengine import Config, ConfigDict

from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.config.building import config_errors
from teabud_mm.config.loading import load_config
from teabud_mm.config.values import without_keys
from teabud_mm.errors import UserError
from teabud_mm.registry import MODELS

WORDS = ("dense", "depthwise", "nms", "BN", "SiLU", "ReLU", "LeakyReLU", "Sigmoid", "HSwish")
MAP_NAME = re.compile(r"[a-z]\d")
INITIALISERS = ("init_cfg", "pretrained")  # They name files, and matter only when training starts.
SCALING = ("mean", "std", "bgr_to_rgb", "rgb_to_bgr")


def saved_config(checkpoint: Checkpoint) -> Config:
    cfg = load_config("yolo11n", imgsz=checkpoint.meta.settings.imgsz)
    with config_errors():
        saved = ConfigDict(checkpoint.meta.model)
        parts = dict(
            backbone=saved["backbone"],
            neck=saved["neck"],
            test_cfg=saved["test_cfg"],
            head=saved["bbox_head"]["type"],
            head_module=saved["bbox_head"]["head_module"],
            scaling={key: x for key, x in saved["data_preprocessor"].items() if key in SCALING},
        )
        parts = without_keys(parts, INITIALISERS)
        MODELS.import_from_location()
        ours = {f"teabud_mm.{name}" for name in MODELS.module_dict}.union(WORDS)
        for text in _strings(parts):
            if text not in ours and not MAP_NAME.fullmatch(text):
                raise UserError(
                    f"{checkpoint.path} describes a model with {text[:80]!r}, which is not "
                    "one of our parts. If you trust it, pass its run's config.py with --config"
                )
        cfg.model.bbox_head.type = parts.pop("head")
        cfg.model.bbox_head.head_module = parts.pop("head_module")
        cfg.model.data_preprocessor = dict(
            parts.pop("scaling"), type=cfg.model.data_preprocessor.type
        )
        for name, part in parts.items():
            cfg.model[name] = part
    return cfg


def _strings(value: object) -> Iterator[str]:
    """Whatever is not plain data counts as a string too, and so is refused."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif not isinstance(value, int | float | None):
        yield value if isinstance(value, str) else f"<{type(value).__name__}>"
