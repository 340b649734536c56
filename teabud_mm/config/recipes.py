"""Applying a recipe to a config, and choosing one that suits the size of the data."""

import copy
import math
from collections.abc import Collection
from contextlib import suppress
from functools import cache

from mmengine import Config

from teabud_mm.config.values import get_key, plain, set_key
from teabud_mm.config_files import RECIPES
from teabud_mm.errors import UserError

AUGMENTATION = "train_dataloader.dataset.pipeline"
EPOCHS, BATCH = "train_cfg.max_epochs", "train_dataloader.batch_size"
OPTIMIZER_KEYS = ("optim_wrapper.optimizer", "default_hooks.param_scheduler")
# With fewer optimizer steps than this, a paper's recipe learns little from scratch.
MIN_STEPS = 3000
HANDFUL = 64  # Up to this many photos adapt a trained model, rather than train it anew.
ADAPT_STEPS, MIN_ADAPT_EPOCHS = 240, 30
SIZED_BY_LABELS = ("field", "adapt")


@cache
def read_recipe(name: str) -> Config:
    if name not in RECIPES:
        raise UserError(f"there is no recipe {name}; choose from {', '.join(RECIPES)}")
    return Config.fromfile(RECIPES[name])


def apply_recipe(cfg: Config, name: str, keep: Collection[str] = ()) -> None:
    """Replace the optimizer, schedule, length and batch, apart from the keys in ``keep``."""
    recipe, keys = read_recipe(name), [*OPTIMIZER_KEYS, EPOCHS, BATCH]
    # If the config has changed its recipe's augmentation, that change stays.
    if _is_as_printed(cfg, AUGMENTATION):
        keys.append(AUGMENTATION)
    for key in keys:
        if key not in keep:
            set_key(cfg, key, copy.deepcopy(get_key(recipe, key)))
    cfg.recipe, cfg.auto_recipe = name, False


def recipe_if_other(cfg: Config, recipe: str) -> str | None:
    """Return None for the config's own recipe, which would undo the config's changes to it."""
    return None if recipe == cfg.recipe else recipe


def fit_recipe(cfg: Config, photos: int, trained: bool = False) -> str | None:
    """Change the recipe if nobody chose it and it does not suit the data, and return the reason.

    Args:
        photos: How many photos the train split has.
        trained: The run starts from a trained checkpoint of the same model.
    """
    given = cfg.pop("given_keys", [])
    automatic, cfg.auto_recipe, own = cfg.get("auto_recipe"), False, cfg.recipe
    if (
        not automatic
        or cfg.get("param_scheduler")
        or not all(_is_as_printed(cfg, x) for x in OPTIMIZER_KEYS)
    ):
        return None
    keep = [key for key in (EPOCHS, BATCH) if key in given or not _is_as_printed(cfg, key)]
    if trained and photos <= HANDFUL:
        apply_recipe(cfg, "adapt", keep)
        if EPOCHS not in keep:
            batches = math.ceil(photos / get_key(cfg, BATCH))
            set_key(cfg, EPOCHS, max(math.ceil(ADAPT_STEPS / batches), MIN_ADAPT_EPOCHS))
        # So few val photos would choose an epoch by chance, and then flatter it.
        if cfg.train_cfg.val_interval == 1 and "train_cfg.val_interval" not in given:
            cfg.train_cfg.val_interval = get_key(cfg, EPOCHS)
        return (
            f"{photos} photos only adapt the starting weights, so the recipe is adapt and not {own}"
        )
    nominal = cfg.default_hooks.param_scheduler.get("nominal_batch_size")
    if nominal and photos * get_key(read_recipe(own), EPOCHS) / nominal < MIN_STEPS:
        apply_recipe(cfg, "field", keep)
        return (
            f"{photos} photos are too few for the recipe {own}, so the recipe is field. "
            f"--recipe {own} runs it as printed"
        )
    return None


def _is_as_printed(cfg: Config, key: str) -> bool:
    printed = read_recipe(cfg.recipe if cfg.get("recipe") in RECIPES else "quick")
    with suppress(KeyError):  # A dataset wrapper has no pipeline of its own.
        return plain(get_key(cfg, key)) == plain(get_key(printed, key))
    return False
