"""What each epoch leaves behind: a row of history, last.pth, and perhaps best.pth."""

import csv
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from teabud_mm.engine.optim_wrapper import DivergedError
from teabud_mm.engine.work_dir import BEST, CURVES, HISTORY, LAST
from teabud_mm.evaluation.plots import plot_history
from teabud_mm.evaluation.report import PAPERS
from teabud_mm.files import write_atomically
from teabud_mm.registry import HOOKS

PLOTTED = ("loss_bbox", "loss_cls", "loss_dfl", "lr", "precision", "recall", "map50", "map50_95")
COLUMNS = ("epoch", *PLOTTED, "f1", PAPERS + "map50", PAPERS + "map50_95")


@HOOKS.register_module()
class CheckpointHook(Hook):
    """Keeps the best epoch by the papers' fitness, 0.1 mAP50 + 0.9 mAP50-95.

    Args:
        patience: Stop after this many epochs without a gain. None never stops early.
    """

    priority = "VERY_LOW"

    def __init__(self, patience: int | None = 100) -> None:
        self.patience = patience
        self.history: list[dict[str, float]] = []
        self.losses: dict[str, list[Tensor]] = defaultdict(list)
        self.best_epoch = 0
        self.best_fitness = 0.0
        self.unsaved = False

    def before_train(self, runner: Runner) -> None:
        # There is none in a new folder, or after the val split has changed.
        if not Path(runner.work_dir, BEST).exists():
            self.best_epoch, self.best_fitness = runner.epoch, 0.0
        self._stop_if_stalled(runner)

    def after_train_iter(self, runner: Runner, outputs: dict, **_: Any) -> None:
        for name, value in outputs.items():
            self.losses[name].append(value.detach())

    def after_train_epoch(self, runner: Runner) -> None:
        means = torch.stack(
            [torch.stack(values).double().mean() for values in self.losses.values()]
        )
        all_reduce(means, "mean")
        if not means.isfinite().all():
            raise DivergedError("the loss")
        row = dict(zip(self.losses, means.tolist(), strict=True))
        row.update(epoch=runner.epoch + 1, lr=runner.optim_wrapper.get_lr()["lr"][0])
        self.history.append(row)
        self.losses.clear()
        self.unsaved = True

    def after_val_epoch(self, runner: Runner, metrics: dict) -> None:
        if self.unsaved:
            self.history[-1].update(metrics)
            fitness = 0.1 * metrics[PAPERS + "map50"] + 0.9 * metrics[PAPERS + "map50_95"]
            if fitness >= self.best_fitness:
                self.best_epoch, self.best_fitness = runner.epoch, fitness
                runner.save_checkpoint(runner.work_dir, BEST, save_optimizer=False)
            self._stop_if_stalled(runner)

    def before_train_epoch(self, runner: Runner) -> None:
        # Only now is the epoch before known to be complete, with or without validation.
        self._save_last(runner)

    def after_train(self, runner: Runner) -> None:
        self._save_last(runner)
        if runner.rank == 0:
            plot_history(self.history, PLOTTED, Path(runner.work_dir, CURVES))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if "training" in checkpoint:
            checkpoint["training"].update(
                history=self.history, best_epoch=self.best_epoch, best_fitness=self.best_fitness
            )

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        state = checkpoint["training"]
        self.history = [
            {name: float(value) for name, value in row.items()} | dict(epoch=int(row["epoch"]))
            for row in state["history"]
        ]
        self.best_epoch, self.best_fitness = int(state["best_epoch"]), float(state["best_fitness"])

    def _stop_if_stalled(self, runner: Runner) -> None:
        if self.patience and runner.epoch - self.best_epoch >= self.patience:
            runner.logger.info(f"No gain since epoch {self.best_epoch}: stopping")
            runner.train_loop.stop_training = True

    def _save_last(self, runner: Runner) -> None:
        if self.unsaved and runner.rank == 0:
            runner.save_checkpoint(runner.work_dir, LAST)
            table = io.StringIO()
            writer = csv.DictWriter(table, COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(self.history)
            write_atomically(Path(runner.work_dir, HISTORY), table.getvalue().encode())
        self.unsaved = False
