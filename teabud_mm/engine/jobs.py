"""``train`` and ``test`` as library calls. The commands pass their arguments straight on."""

from logging import WARNING
from pathlib import Path
from typing import Any

from mmengine import print_log

from teabud_mm.engine.checkpoint import SETTING_TYPES, read_checkpoint
from teabud_mm.engine.config import default_data, load_config
from teabud_mm.engine.runner import TeabudRunner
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
    **settings: Any,
) -> Path:
    """Train, score the best checkpoint, and return the work folder.

    Args:
        resume: Go on from the work folder's last.pth, or from the one named.
        settings: ``data``, ``single_class``, ``recipe``, ``imgsz``, ``epochs``, ``batch`` and
            ``seed``. A resumed run takes those left out from its checkpoint.
    """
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
    if last:
        saved = read_checkpoint(last)["meta"]["settings"]
        given = {name: value for name, value in settings.items() if value is not None}
        settings = {name: saved[name] for name in SETTING_TYPES} | given
        if "recipe" not in given and saved["recipe"] == load_config(config).recipe:
            del settings["recipe"]  # Applying it again would undo the config's own changes to it.
        cfg = load_config(config, cfg_options, **settings)
    elif resume:
        print_log(f"There is no {folder / LAST}: starting a new run", "current", WARNING)
    start = last or weights or cfg.load_from
    cfg.update(dict(work_dir=str(folder), launcher=launcher, resume=bool(last)))
    cfg.load_from = start and str(start)
    if amp is not None:
        cfg.optim_wrapper.amp_devices = ["cuda"] if amp else []
    if capture:
        cfg.capture = capture
    TeabudRunner.from_cfg(cfg).train()
    return folder


def test(
    config: str,
    checkpoint: str | Path,
    data: str | None = None,
    split: str | None = None,
    single_class: bool | None = None,
    imgsz: int | None = None,
    work_dir: str | Path | None = None,
    launcher: str = "none",
    cfg_options: dict | None = None,
    tiling: Tiling | None = None,
) -> dict[str, float]:
    """Score a checkpoint. Data, class merging and image size default to those it trained with."""
    saved = read_checkpoint(checkpoint)
    settings = saved["meta"]["settings"]
    cfg = load_config(
        config,
        cfg_options,
        data=data or default_data(load_config(config), saved),
        single_class=settings["single_class"] if single_class is None else single_class,
        imgsz=imgsz or settings["imgsz"],
    )
    split = split or cfg.test_dataloader.dataset.split
    cfg.test_dataloader.dataset.split = split
    for part in ("train_dataloader", "train_cfg", "optim_wrapper"):
        cfg[part] = None
    if tiling and launcher != "none":
        raise UserError("tiled scoring runs in one process; leave --launcher out")
    name = f"{Path(checkpoint).stem}_on_{split}{'_tiled' if tiling else ''}"
    folder = work_dir or Path(checkpoint).parent / name
    cfg.update(dict(work_dir=str(folder), launcher=launcher, load_from=str(checkpoint)))
    return TeabudRunner.from_cfg(cfg).test(tiling)
