"""Reading a config, with the settings of a command applied to it."""

import sys
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.utils import import_modules_from_strings

from teabud_mm.config.building import config_errors
from teabud_mm.config.conventions import resize_steps
from teabud_mm.config.input_size import DEFAULT_IMGSZ, input_side
from teabud_mm.config.recipes import BATCH, EPOCHS, apply_recipe
from teabud_mm.config.resolving import LOADERS, READING
from teabud_mm.config.stock_models import expand_stock_model
from teabud_mm.config.values import get_key
from teabud_mm.config_files import CONFIG_DIR, DATASETS, find_config
from teabud_mm.errors import ConfigError, UserError

# The commands' settings, and the one place where a config holds each.
SETTING_KEYS = dict(epochs=EPOCHS, batch=BATCH, seed="randomness.seed") | {
    name: name
    for name in ("data", "single_class", "recipe", "imgsz", "tile_scale", "allow_leaks", *READING)
}


def read_config(path: Path) -> Config:
    # The modules in `custom_imports` usually lie beside the config, or in the current folder.
    sys.path += [
        x
        for x in (str(path.absolute().parent), str(Path.cwd()))
        if x not in sys.path and not Path(x).is_relative_to(CONFIG_DIR)
    ]
    try:
        return Config.fromfile(path)
    except Exception as error:  # A config is the user's own program.
        if isinstance(error, ImportError) and error.__cause__:
            raise UserError(
                f"cannot import a module in the custom_imports of {path}: {error.__cause__}"
            ) from error
        raise UserError(f"cannot read the config {path}: {error}") from error


def load_config(
    name_or_path: str, options: dict | None = None, workers: int | None = None, **settings: Any
) -> Config:
    """Read a config, and apply first the ``settings`` and then MM's dotted ``options`` to it.

    Args:
        workers: How many processes each data loader has.
        settings: Any of ``SETTING_KEYS``; None leaves the config's value. A ``recipe`` replaces
            the config's own, even if the two have the same name.
    """
    path = find_config(name_or_path)
    cfg = read_config(path)
    if "imgsz" not in cfg or "model" not in cfg:
        raise UserError(f"{path} must inherit from a teabud_mm config such as yolo_lmtb.py")
    sizes = {DEFAULT_IMGSZ, cfg.imgsz}
    if settings.get("recipe") is not None:
        apply_recipe(cfg, settings["recipe"])
    given = {SETTING_KEYS[name]: value for name, value in settings.items() if value is not None}
    if workers is not None:
        given |= {f"{name}.num_workers": workers for name in filter(cfg.get, LOADERS)}
    given |= options or {}
    with config_errors():
        cfg.merge_from_dict(given)
        if "custom_imports" in "".join(given):
            import_modules_from_strings(**cfg.custom_imports)
        expand_stock_model(cfg)
    cfg.given_keys = list(given)
    for step in resize_steps(
        [
            cfg.test_pipeline,
            *(cfg[x].dataset.get("pipeline", ()) for x in LOADERS[1:] if cfg.get(x)),
        ]
    ):
        if not any(tuple(step["scale"]) == (x, x) for x in (*sizes, cfg.imgsz)):
            raise ConfigError(f"the scale of {step['type']} follows `imgsz`; set that instead")
    return cfg


def data_or_default(cfg: Config, default: str) -> str:
    """Return the config's data if the user has set it, and otherwise ``default``."""
    return default if cfg.data in DATASETS else cfg.data


def settings_of(cfg: Config) -> dict:
    return {name: get_key(cfg, key) for name, key in SETTING_KEYS.items()} | dict(
        imgsz=input_side(cfg)
    )


def config_text(cfg: Config, **changes: Any) -> bytes:
    # MMEngine expands {{...}} even inside strings, where a class or folder name may have it.
    return Config(cfg.to_dict() | changes).pretty_text.replace("{{", r"{\x7b").encode()
