"""The data on which a checkpoint is scored, read as the checkpoint saw its own."""

from collections.abc import Sequence

from mmengine import Config

from teabud_mm.annotations import LabelledSet, read_dataset
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.config.loading import data_or_default, load_config


def scoring_config(
    config: str,
    checkpoint: Checkpoint,
    options: dict | None = None,
    data: str | None = None,
    single_class: bool | None = None,
    imgsz: int | None = None,
) -> Config:
    """Load a config. Data, class merging and image size default to the checkpoint's."""
    saved = checkpoint.meta.settings
    return load_config(
        config,
        options,
        data=data or data_or_default(load_config(config), saved.data),
        single_class=saved.single_class if single_class is None else single_class,
        imgsz=imgsz or saved.imgsz,
    )


def read_scoring_data(cfg: Config, checkpoint: Checkpoint, splits: Sequence[str]) -> LabelledSet:
    """Read the config's data, with its classes matched to the checkpoint's by name."""
    trained_on = set(checkpoint.meta.trained_on.tolist())
    return read_dataset(
        cfg.data,
        splits,
        classes=checkpoint.classes,
        single_class=cfg.single_class,
        trained_on=trained_on,
    )
