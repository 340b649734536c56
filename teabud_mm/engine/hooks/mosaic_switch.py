"""Tells the dataset about each new epoch."""

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner

from teabud_mm.datasets.dataset import PhotoDataset, photo_datasets
from teabud_mm.registry import HOOKS


@HOOKS.register_module()
class MosaicSwitchHook(Hook):
    """Seeds each epoch's augmentation, and turns the mosaic off for the last epochs."""

    def __init__(self, epochs_without_mosaic: int = 10) -> None:
        self.epochs_without_mosaic = epochs_without_mosaic
        self.mosaic = True

    def before_train_epoch(self, runner: Runner) -> None:
        mosaic = runner.epoch < runner.max_epochs - self.epochs_without_mosaic
        if self.mosaic and not mosaic:
            runner.logger.info(f"Mosaic is off from epoch {runner.epoch + 1}")
        self.mosaic = mosaic
        seed = int(np.random.default_rng([runner.seed, runner.epoch]).integers(2**63))
        dataset = runner.train_dataloader.dataset
        if not isinstance(dataset, PhotoDataset):
            # A wrapper may draw one photo many times, and a seed by its index would repeat it.
            np.random.seed(seed % 2**32)
            seed = -1
        for own in photo_datasets(dataset):
            own.start_epoch(seed, mosaic)
