"""Bringing the files of a run in format 1 up to date. tests/released holds such a run."""

import torch
from mmengine import Config

from teabud_mm.annotations.leaks.photo_hash import HASH_BYTES

RENAMED_HOOKS = {
    "teabud_mm.FeedHook": "teabud_mm.MosaicSwitchHook",
    "teabud_mm.ProgressHook": "teabud_mm.CheckpointHook",
}


def upgrade_checkpoint(content: dict) -> None:
    meta = content["meta"]
    meta["trained_files"] = meta["trained_on"].tolist()
    meta.update(format_version=2, trained_on=torch.zeros(0, HASH_BYTES, dtype=torch.uint8))
    if "training" in content:
        _rename(content["training"]["run"]["custom_hooks"])
        content["training"].update(val_digest=None, schedulers=[])


def upgrade_run_config(cfg: Config) -> None:
    """A checkpoint of format 1 opens through its run's config.py, which names that time's hooks."""
    if cfg.default_hooks.get("leaks", {}).get("type") == "teabud_mm.LeakHook":
        del cfg.default_hooks["leaks"]
        _rename([*cfg.default_hooks.values(), *cfg.custom_hooks])


def _rename(hooks: list[dict]) -> None:
    for hook in filter(None, hooks):
        hook["type"] = RENAMED_HOOKS.get(hook["type"], hook["type"])
