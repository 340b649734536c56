"""``train`` and ``test`` as library calls. The commands pass their arguments straight on."""

from logging import WARNING
from pathlib import Path
from typing import Any, Literal

import msgspec
from mmengine import print_log

from teabud_mm.checkpoints.as_trained import config_as_trained
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.config.loading import load_config
from teabud_mm.config.recipes import recipe_if_other
from teabud_mm.config_files import is_starter
from teabud_mm.devices import use_device
from teabud_mm.engine.runner import TeabudRunner
from teabud_mm.engine.scoring import ScoringOptions
from teabud_mm.engine.work_dir import LAST
from teabud_mm.errors import UserError
from teabud_mm.runtime import Tiling


def train(
    config: str,
    work_dir: str | Path | None = None,
    resume: bool | str | Path = False,
    weights: str | Path | None = None,
    amp: bool | None = None,
    launcher: str = "none",
    cfg_options: dict | None = None,
    capture: str | None = None,
    device: str | None = None,
    **settings: Any,
) -> Path:
    """Train, score the best checkpoint, and return the work folder.

    Args:
        resume: Go on from the work folder's last.pth, or from the one named.
        settings: ``data``, ``single_class``, ``recipe``, ``imgsz``, ``epochs``, ``batch``,
            ``seed`` and the others of ``load_config``. A resumed run takes those left out
            from its checkpoint.
    """
    _use_device(device, launcher)
    cfg = load_config(config, cfg_options, **settings)
    resume = resume or (cfg.resume and (cfg.load_from or True))
    last = None if isinstance(resume, bool) else Path(resume)
    folder = Path(
        work_dir
        or (last and last.parent)
        or cfg.get("work_dir")
        or f"work_dirs/{Path(config).stem}"
    )
    if resume and not last and (folder / LAST).exists():
        last = folder / LAST
    checkpoint = read_checkpoint(last) if last else None
    if checkpoint:
        saved = msgspec.structs.asdict(checkpoint.meta.settings)
        saved["recipe"] = recipe_if_other(load_config(config), saved["recipe"])
        given = {name: value for name, value in settings.items() if value is not None}
        cfg = load_config(config, cfg_options, **saved | given)
    elif resume:
        print_log(f"There is no {folder / LAST}: starting a new run", "current", WARNING)
    start = last or weights or cfg.load_from
    cfg.update(dict(work_dir=str(folder), launcher=launcher, resume=bool(last)))
    cfg.load_from = start and str(start)
    if amp is not None:
        cfg.optim_wrapper.update(type="AmpOptimWrapper" if amp else "OptimWrapper", amp_devices=[])
    if capture:
        cfg.capture = capture
    TeabudRunner.from_cfg(cfg, checkpoint).train()
    return folder


def test(
    config: str,
    checkpoint: str | Path,
    split: str | None = None,
    work_dir: str | Path | None = None,
    launcher: str = "none",
    cfg_options: dict | None = None,
    tiling: Tiling | Literal[False] | None = None,
    device: str | None = None,
    group_by: str | None = None,
    group_column: str | None = None,
    confidence: float | None = None,
    **settings: Any,
) -> dict[str, float]:
    """Score a checkpoint. The ``settings`` are those of ``config_as_trained``."""
    _use_device(device, launcher)
    saved = read_checkpoint(checkpoint)
    cfg = config_as_trained(config, saved, cfg_options, **settings)
    split = split or cfg.test_dataloader.dataset.split
    cfg.test_dataloader.dataset.split = split
    for part in ("train_dataloader", "train_cfg", "optim_wrapper"):
        cfg[part] = None
    name = f"{Path(checkpoint).stem}_on_{split}{'_tiled' if tiling else ''}"
    # Nothing is written into the package, where the starter weights lie.
    folder = work_dir or (Path("work_dirs") if is_starter(checkpoint) else saved.path.parent) / name
    cfg.update(dict(work_dir=str(folder), launcher=launcher, load_from=str(checkpoint)))
    return TeabudRunner.from_cfg(cfg, saved).test(
        ScoringOptions(confidence, tiling, group_by, group_column)
    )


def _use_device(name: str | None, launcher: str) -> None:
    if launcher != "none" and name not in (None, "cpu", "cuda"):
        raise UserError(
            "a launcher gives each process its card; choose them with CUDA_VISIBLE_DEVICES"
        )
    use_device(name)
