"""One line on the console for a whole run."""

import time
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from teabud_mm.registry import HOOKS

BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"


@HOOKS.register_module()
class ProgressBarHook(Hook):
    """Shows the epoch, losses, scores and time left. Into a file, it writes a line an epoch."""

    priority = "LOWEST"

    def before_train(self, runner: Runner) -> None:
        self._scores, self._started = "", (time.monotonic(), runner.iter)
        self._unwritten = False
        hidden = True if runner.rank else None  # None hides it wherever there is no terminal.
        self._bar = tqdm(
            total=runner.max_iters,
            initial=runner.iter,
            bar_format=BAR,
            disable=hidden,
            dynamic_ncols=True,
            smoothing=0,
        )

    def before_train_epoch(self, runner: Runner) -> None:
        self._write_line(runner)

    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        self._unwritten = True
        if self._bar.update():
            self._bar.set_description_str(self._status(runner, runner.epoch + 1))

    def after_val_epoch(self, runner: Runner, metrics: dict) -> None:
        self._scores = f" mAP50 {metrics['map50']:.3f} 50-95 {metrics['map50_95']:.3f}"

    def after_train(self, runner: Runner) -> None:
        self._write_line(runner)
        self._bar.set_description_str(self._status(runner, runner.epoch))
        self._bar.close()

    def _write_line(self, runner: Runner) -> None:
        if self._bar.disable and self._unwritten and not runner.rank:
            start, first = self._started
            left = (
                (time.monotonic() - start)
                * (runner.max_iters - runner.iter)
                / (runner.iter - first)
            )
            print(
                f"{self._status(runner, runner.epoch)}, {tqdm.format_interval(left)} left",
                flush=True,
            )
        self._unwritten = False

    def _status(self, runner: Runner, epoch: int) -> str:
        """The losses come from the log, so that the bar never waits for the device."""
        logged = runner.message_hub.log_scalars
        names = (name for name in logged if name.startswith("train/loss_"))
        window = len(runner.train_dataloader)
        losses = "".join(
            f" {x.removeprefix('train/loss_')} {logged[x].mean(window):.2f}" for x in names
        )
        return f"{epoch}/{runner.max_epochs}{losses}{self._scores}"
