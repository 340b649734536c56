"""From a config and its starting weights to the data and the literal config of a run."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmengine import Config

from teabud_mm.annotations import LabelledSet
from teabud_mm.cache_folder import CACHE_VARIABLE, cache_folder
from teabud_mm.checkpoints.as_trained import read_scoring_data
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.checkpoints.migrations import upgrade_run_config
from teabud_mm.checkpoints.weights import StartingWeights, read_weights
from teabud_mm.config.conventions import apply_conventions, dataset_configs
from teabud_mm.config.input_size import choose_size
from teabud_mm.config.recipes import SIZED_BY_LABELS, fit_recipe
from teabud_mm.config.resolving import read_config_data, resolve
from teabud_mm.engine.ancestry import find_ancestors, is_same_model, seen_by
from teabud_mm.engine.work_dir import LAST
from teabud_mm.errors import UserError

TRAINING = "training"  # The name under which the photos of all training datasets are gathered.


class Prepared(NamedTuple):
    """A run that is ready to be built.

    Attributes:
        start: What ``load_from`` holds.
        ancestors: Our checkpoints among the starting weights.
        members: For each training dataset in turn, the data that it is given.
        choices: What was chosen for the user, in sentences.
    """

    cfg: Config
    labelled: LabelledSet
    start: StartingWeights | None
    ancestors: list[Checkpoint]
    members: list[LabelledSet]
    choices: list[str]


def prepare(cfg: Config, checkpoint: Checkpoint | None) -> Prepared:
    cfg = copy.deepcopy(cfg)
    upgrade_run_config(cfg)
    last = Path(cfg.work_dir, LAST)
    if cfg.get("resume") and not cfg.load_from and last.exists():
        cfg.load_from = str(last)
    start = (
        StartingWeights(checkpoint.path, checkpoint.state_dict, checkpoint) if checkpoint else None
    )
    start = start or (read_weights(Path(cfg.load_from)) if cfg.load_from else None)
    ancestors, members, choices = find_ancestors(cfg, start), [], []
    apply_conventions(cfg)
    if cfg.get("train_dataloader"):
        datasets = dataset_configs(cfg.train_dataloader.dataset)
        own = [
            x
            for x in datasets
            if x is cfg.train_dataloader.dataset or x.get("data", cfg.data) == cfg.data
        ]
        scored = [cfg.val_dataloader.dataset] if cfg.get("val_dataloader") else []
        splits = list(dict.fromkeys(x.get("split", "train") for x in own + scored)) or ["train"]
        labelled = read_config_data(cfg, splits, seen=seen_by(ancestors))
        for dataset in datasets:
            options: dict = dict(data=dataset.get("data"), classes=labelled.classes, divide=False)
            members.append(
                labelled
                if dataset in own
                else read_config_data(cfg, [dataset.get("split", "train")], **options)
            )
        train = [
            image
            for member, x in zip(members, datasets, strict=True)
            for image in member.splits[x.get("split", "train")]
        ]
        labelled = replace(labelled, splits=labelled.splits | {TRAINING: train})
        choices = _choose_settings(cfg, labelled, start)
    else:
        labelled = read_scoring_data(
            cfg, own_checkpoint(start), [cfg.test_dataloader.dataset.split]
        )
    for data in (labelled, *members):
        data.refuse_output(Path(cfg.work_dir), "pass another --work-dir")
        data.refuse_output(cache_folder(), f"set {CACHE_VARIABLE}")
    return Prepared(resolve(cfg, labelled), labelled, start, ancestors, members, choices)


def own_checkpoint(start: StartingWeights | None) -> Checkpoint:
    if not start or not start.checkpoint:
        raise UserError(f"{start.path if start else 'load_from'} is not a teabud_mm checkpoint")
    return start.checkpoint


def _choose_settings(
    cfg: Config, labelled: LabelledSet, start: StartingWeights | None
) -> list[str]:
    train = labelled.splits[TRAINING]
    if cfg.get("resume") and start:
        # MM's train.py passes the config as it was written, so what was chosen then is repeated.
        saved = own_checkpoint(start).meta.settings
        if cfg.get("auto_recipe") and saved.recipe != cfg.recipe:
            fit_recipe(cfg, len(train), trained=saved.recipe == "adapt")
        cfg.auto_recipe = False
        if not cfg.imgsz:
            cfg.imgsz, cfg.tile_scale = saved.imgsz, saved.tile_scale
        return []
    choices = [fit_recipe(cfg, len(train), is_same_model(cfg, start))]
    if not cfg.imgsz and not cfg.tile_scale and cfg.recipe in SIZED_BY_LABELS:
        choices.append(choose_size(cfg, labelled, train))
    return list(filter(None, choices))
