"""Reading a config, with the settings of a command applied to it."""

from pathlib import Path
from typing import Any

from mmengine import Config

from teabud_mm.config.building import config_errors
from teabud_mm.config.stock_models import expand_stock_model
from teabud_mm.config.values import get_key, plain, set_key
from teabud_mm.config_files import DATASETS, RECIPES, find_config
from teabud_mm.errors import UserError

# The commands' settings, and the one place where a config holds each.
SETTING_KEYS = dict(
    data="data",
    single_class="single_class",
    recipe="recipe",
    imgsz="imgsz",
    epochs="train_cfg.max_epochs",
    batch="train_dataloader.batch_size",
    seed="randomness.seed",
    allow_leaks="allow_leaks",
    encoding="encoding",
    unlabelled="unlabelled",
)
AUGMENTATION = "train_dataloader.dataset.pipeline"
RECIPE_KEYS = (
    "optim_wrapper.optimizer",
    "default_hooks.param_scheduler",
    SETTING_KEYS["epochs"],
    SETTING_KEYS["batch"],
)


def read_config(path: Path) -> Config:
    try:
        return Config.fromfile(path)
    except Exception as error:  # A config is the user's own program.
        raise UserError(f"cannot read the config {path}: {error}") from error


def load_config(name_or_path: str, options: dict | None = None, **settings: Any) -> Config:
    """Read a config, and apply first the ``settings`` and then MM's dotted ``options`` to it.

    Args:
        settings: Any of ``SETTING_KEYS``; None leaves the config's value. A ``recipe`` replaces
            the config's own, even if the two have the same name.
    """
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
    with config_errors():
        cfg.merge_from_dict(options or {})
        expand_stock_model(cfg)
    return cfg


def recipe_if_other(cfg: Config, recipe: str) -> str | None:
    """Return None for the config's own recipe, which would undo the config's changes to it."""
    return None if recipe == cfg.recipe else recipe


def data_or_default(cfg: Config, default: str) -> str:
    """Return the config's data if the user has set it, and otherwise ``default``."""
    return default if cfg.data in DATASETS else cfg.data


def settings_of(cfg: Config) -> dict:
    return {name: get_key(cfg, key) for name, key in SETTING_KEYS.items()}


def _apply_recipe(cfg: Config, name: str) -> None:
    if name not in RECIPES:
        raise UserError(f"there is no recipe {name}; choose from {', '.join(RECIPES)}")
    recipe, keys = Config.fromfile(RECIPES[name]), list(RECIPE_KEYS)
    # If the config has changed its recipe's augmentation, that change stays.
    former = Config.fromfile(RECIPES.get(cfg.get("recipe"), RECIPES["quick"]))
    if plain(get_key(cfg, AUGMENTATION)) == plain(get_key(former, AUGMENTATION)):
        keys.append(AUGMENTATION)
    for key in keys:
        set_key(cfg, key, get_key(recipe, key))


def config_text(cfg: Config, **changes: Any) -> bytes:
    # MMEngine expands {{...}} even inside strings, where a class or folder name may have it.
    return Config(cfg.to_dict() | changes).pretty_text.replace("{{", r"{\x7b").encode()
