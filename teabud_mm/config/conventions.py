"""What MM's manuals teach either takes effect in our configs, or is refused here by name."""

from collections.abc import Iterable, Sequence

from mmengine import Config, ConfigDict

from teabud_mm.errors import ConfigError
from teabud_mm.registry import short_type

# Our hooks in these slots do all that the stock ones do, and take their settings.
HOOK_SLOTS = dict(checkpoint="CheckpointHook", param_scheduler="ScheduleHook")
STOCK_HOOKS = ("CheckpointHook", "ParamSchedulerHook")
LOOPS = dict(train_cfg="EpochBasedTrainLoop", val_cfg="ValLoop", test_cfg="TestLoop")
WRAPPERS = ("RepeatDataset", "ClassBalancedDataset", "ConcatDataset")


def dataset_configs(dataset: ConfigDict) -> list[ConfigDict]:
    """Return the config of each ``PhotoDataset``, inside any wrappers."""
    if short_type(dataset) == "PhotoDataset":
        return [dataset]
    if short_type(dataset) not in WRAPPERS:
        raise ConfigError(
            f"the dataset {dataset.get('type')} cannot work here. Use teabud_mm.PhotoDataset, "
            f"which also reads COCO files, alone or inside {', '.join(WRAPPERS)}"
        )
    if "pipeline" in dataset:
        raise ConfigError(f"give {dataset.type} `_delete_=True`, or it inherits the pipeline")
    return [own for x in dataset.get("datasets") or [dataset.dataset] for own in dataset_configs(x)]


def apply_conventions(cfg: Config) -> None:
    for slot, ours in HOOK_SLOTS.items():
        hook = cfg.default_hooks.get(slot)
        if not hook:
            raise ConfigError(
                f"default_hooks.{slot} cannot be removed; it must be teabud_mm.{ours}"
            )
        if short_type(hook) in STOCK_HOOKS:
            hook.type = f"teabud_mm.{ours}"
            if slot == "param_scheduler":
                hook.setdefault("nominal_batch_size", None)
    for key, loop in LOOPS.items():
        own = cfg.get(key) or {}
        if short_type(own) == "IterBasedTrainLoop" or own.get("by_epoch") is False:
            raise ConfigError(f"{key} must be an {loop}, since our schedule and hooks count epochs")
    for name in ("val_dataloader", "test_dataloader"):
        if cfg.get(name) and short_type(cfg[name].dataset) != "PhotoDataset":
            raise ConfigError(
                f"{name} must hold one teabud_mm.PhotoDataset, and not {cfg[name].dataset.type}. A "
                "data.yaml can list several folders under `val`"
            )
    if cfg.get("train_dataloader"):
        _check_colour_jitter(cfg)


def _check_colour_jitter(cfg: Config) -> None:
    """``MosaicAffine`` only draws its HSV gains. Two more of our parts carry and apply them."""
    loader = cfg.train_dataloader
    steps = [step for own in dataset_configs(loader.dataset) for step in own.get("pipeline", ())]
    if any(short_type(step) == "MosaicAffine" and any(step.get("hsv", [1])) for step in steps):
        needed = dict(
            collate_samples=loader.get("collate_fn", {}),
            ColourJitterPreprocessor=cfg.model.data_preprocessor,
        )
        for name, part in needed.items():
            if short_type(part) != name:
                raise ConfigError(
                    f"MosaicAffine's hsv needs teabud_mm.{name}; or set hsv=(0, 0, 0)"
                )


def resize_steps(pipelines: Iterable[Sequence[dict]]) -> list[dict]:
    """Return the steps of test pipelines whose ``scale`` is the model's input size."""
    resizes = ("YOLOv5KeepRatioResize", "LetterResize")
    return [step for steps in pipelines for step in steps if short_type(step) in resizes]
