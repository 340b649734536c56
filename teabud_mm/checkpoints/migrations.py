"""Bringing the files of a run in format 1 up to date. tests/released holds such a run."""

import torch
from mmengine import Config

from teabud_mm.annotations.leaks.photo_hash import HASH_BYTES
from teabud_mm.config.values import nested_dicts

RENAMED_HOOKS = {
    "teabud_mm.FeedHook": "teabud_mm.MosaicSwitchHook",
    "teabud_mm.ProgressHook": "teabud_mm.CheckpointHook",
}


def upgrade_checkpoint(content: dict) -> None:
    meta = content["meta"]
    meta["trained_files"] = meta["trained_on"].tolist()
    meta.update(format_version=2, trained_on=torch.zeros(0, HASH_BYTES, dtype=torch.uint8))
    _drop_unused_gates(meta["model"])
    if "training" in content:
        _drop_unused_gates(content["training"]["run"])
        _rename(content["training"]["run"]["custom_hooks"])
        content["training"]["val_digest"] = None


def upgrade_run_config(cfg: Config) -> None:
    """A checkpoint of format 1 opens through its run's config.py, which names that time's hooks."""
    if cfg.default_hooks.get("leaks", {}).get("type") == "teabud_mm.LeakHook":
        del cfg.default_hooks["leaks"]
        _drop_unused_gates(cfg.model)
        _rename([*cfg.default_hooks.values(), *cfg.custom_hooks])


def _drop_unused_gates(model: dict) -> None:
    """In format 1, a deep block ignored its ``attention``, so the weights have none."""
    for part in nested_dicts(model):
        if part.get("deep") and part.get("type") == "teabud_mm.C3k2":
            part.pop("attention", None)


def _rename(hooks: list[dict]) -> None:
    for hook in filter(None, hooks):
        hook["type"] = RENAMED_HOOKS.get(hook["type"], hook["type"])
