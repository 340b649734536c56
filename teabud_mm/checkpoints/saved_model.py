"""A model's config from the description in its checkpoint, which may come from anyone.

An MM registry imports and calls whatever a ``type`` names. So the description may only fill in
our own base config, and each of its strings must name a known layer, or nothing that can be
imported.
"""

import builtins
import re
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from mmengine import Config, ConfigDict

from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.config.building import config_errors
from teabud_mm.config.loading import load_config
from teabud_mm.config.values import nested_dicts, without_keys
from teabud_mm.errors import UserError
from teabud_mm.registry import MODELS

# The layers of these packages only build tensors from their arguments.
PACKAGES = (
    *("teabud_mm.models", "torch.nn.modules", "mmcv.cnn.bricks"),
    *(
        f"{scope}.models.{kind}"
        for scope in ("mmdet", "mmyolo")
        for kind in ("backbones", "necks", "layers", "plugins")
    ),
)
INITIALISERS = ("init_cfg", "pretrained")  # They name files, and matter only when training starts.
SCALING = ("mean", "std", "bgr_to_rgb", "rgb_to_bgr")


class OwnBlockError(UserError):
    """The checkpoint's model has a part that only its own config can bring."""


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
        layers = _known_layers()
        types = {str(part["type"]) for part in nested_dicts(parts) if "type" in part} - {"nms"}
        for text in _strings(parts):
            if text not in layers and (text in types or not _is_plain_word(text)):
                raise OwnBlockError(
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


def _known_layers() -> set[str]:
    """Return every name under which a registry has one of those layers. No lookup imports any."""
    MODELS.import_from_location()
    names = {"mmdet", "mmyolo"}  # These may stand as a `_scope_`.
    for registry in (MODELS.root, *MODELS.root.children.values()):
        for name, part in registry.module_dict.items():
            if part.__module__.startswith(PACKAGES):
                names.add(f"{registry.scope}.{name}")
                if all(
                    x.module_dict.get(name, part).__module__.startswith(PACKAGES)
                    for x in (MODELS.root, *MODELS.root.children.values())
                ):
                    names.add(name)
    return names


def _is_plain_word(text: str) -> bool:
    """Settings such as "P5" or "nearest" are harmless if they name no part, module or built-in."""
    registries = (MODELS.root, *MODELS.root.children.values())
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,60}", text) or hasattr(builtins, text):
        return False
    return (
        text not in sys.modules
        and not find_spec(text)
        and not any(text in x.module_dict for x in registries)
    )


def _strings(value: object) -> Iterator[str]:
    """Whatever is not plain data counts as a string too, and so is refused."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif not isinstance(value, int | float | None):
        yield value if isinstance(value, str) else f"<{type(value).__name__}>"
