"""What each epoch leaves behind: a row of history, last.pth, and perhaps best.pth."""

import csv
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from mmengine import hooks
from mmengine.dist import all_reduce
from mmengine.runner import Runner
from torch import Tensor

from teabud_mm.engine.optim_wrapper import DivergedError
from teabud_mm.engine.work_dir import BEST, CURVES, HISTORY, LAST
from teabud_mm.errors import ConfigError
from teabud_mm.evaluation.plots import plot_history
from teabud_mm.evaluation.report import PAPERS
from teabud_mm.files import write_atomically
from teabud_mm.registry import HOOKS

PLOTTED = ("loss_bbox", "loss_cls", "loss_dfl", "lr", "precision", "recall", "map50", "map50_95")
SCORES = tuple(x + key for x in ("", PAPERS) for key in ("map50", "map50_95", "f1"))
COLUMNS = ("epoch", *PLOTTED, "f1", PAPERS + "map50", PAPERS + "map50_95")


@HOOKS.register_module()
class CheckpointHook(hooks.CheckpointHook):
    """Writes last.pth, best.pth and history.csv, and stops a run that no longer gains.

    Args:
        patience: Stop after this many epochs without a gain. None never stops early.
        save_best: The score that chooses best.pth, such as ``map50``. By default it is the
            papers' fitness, 0.1 mAP50 + 0.9 mAP50-95.
        interval: Also keep ``epoch_N.pth`` after this many epochs, as MMEngine's hook does.
        max_keep_ckpts: How many of those to keep.

    Example:
        >>> default_hooks = dict(checkpoint=dict(interval=10, max_keep_ckpts=3))
    """

    def __init__(
        self,
        patience: int | None = 100,
        save_best: str = "auto",
        interval: int = -1,
        max_keep_ckpts: int = -1,
        rule: str = "greater",
    ) -> None:
        super().__init__(interval, max_keep_ckpts=max_keep_ckpts, save_last=False)
        if rule != "greater" or save_best not in ("auto", *SCORES):
            raise ConfigError(f"save_best is the greatest of one of {', '.join(SCORES)}")
        self.patience, self.best_key = patience, save_best
        self.history: list[dict[str, float]] = []
        self.losses: dict[str, list[Tensor]] = defaultdict(list)
        self.best_epoch = 0
        self.best_fitness = 0.0
        self.unsaved = False

    def before_train(self, runner: Runner) -> None:
        if self.interval > 0:
            super().before_train(runner)
        # There is none in a new folder, or after the val split has changed.
        if not Path(runner.work_dir, BEST).exists():
            self.best_epoch, self.best_fitness = runner.epoch, 0.0
        self._stop_if_stalled(runner)

    def before_train_iter(self, runner: Runner, **_: Any) -> None:
        self.lr = runner.optim_wrapper.get_lr()["lr"][0]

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
        row.update(epoch=runner.epoch + 1, lr=self.lr)
        self.history.append(row)
        self.losses.clear()
        self.unsaved = True
        super().after_train_epoch(runner)

    def after_val_epoch(self, runner: Runner, metrics: dict) -> None:
        if self.unsaved:
            self.history[-1].update(metrics)
            fitness = 0.1 * metrics[PAPERS + "map50"] + 0.9 * metrics[PAPERS + "map50_95"]
            fitness = metrics.get(self.best_key, fitness)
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
            plot_history(self.history, PLOTTED, Path(runner.work_dir, CURVES[0]))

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
            try:
                write_atomically(Path(runner.work_dir, HISTORY), table.getvalue().encode())
            except PermissionError:  # Excel locks a file that it has open.
                runner.logger.warning(
                    f"{HISTORY} is open elsewhere. It is written again once it is closed"
                )
        self.unsaved = False
