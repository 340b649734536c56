"""The moving average of the weights, which is what gets validated and saved."""

import math
from typing import Any

import torch
from mmengine.hooks import Hook
from torch import Tensor

from teabud_mm.engine.runner import TeabudRunner
from teabud_mm.registry import HOOKS


@HOOKS.register_module()
class StepEMAHook(Hook):
    """Averages weights and batch norm statistics after each optimizer step.

    After u steps the decay is ``decay * (1 - exp(-u / ramp_steps))``. MMEngine's hook counts
    batches instead, which under accumulation forgets several times as fast.
    """

    def __init__(self, decay: float = 0.9999, ramp_steps: int = 2000) -> None:
        self.decay = decay
        self.ramp_steps = ramp_steps
        self.updates = 0
        self.live: dict[str, Tensor] = {}
        self.average: dict[str, Tensor] = {}

    def before_train(self, runner: TeabudRunner) -> None:
        if not self.average:
            self._start(runner, runner.detector.state_dict())

    def after_train_iter(self, runner: TeabudRunner, **_: Any) -> None:
        if runner.optim_wrapper.steps_after_batch:
            self.updates += 1
            decay = self.decay * (1 - math.exp(-self.updates / self.ramp_steps))
            torch._foreach_lerp_(list(self.average.values()), list(self.live.values()), 1 - decay)

    def before_val_epoch(self, runner: TeabudRunner) -> None:
        self._swap()

    def after_val_epoch(self, runner: TeabudRunner, metrics: dict | None = None) -> None:
        self._swap()

    def before_save_checkpoint(self, runner: TeabudRunner, checkpoint: dict) -> None:
        if "training" in checkpoint:
            checkpoint["training"]["ema_updates"] = self.updates
        checkpoint["state_dict"] = checkpoint["state_dict"] | self.average

    def after_load_checkpoint(self, runner: TeabudRunner, checkpoint: dict) -> None:
        self.updates = int(checkpoint["training"]["ema_updates"])
        self._start(runner, checkpoint["state_dict"])

    def _start(self, runner: TeabudRunner, weights: dict[str, Tensor]) -> None:
        state = runner.detector.state_dict()
        self.live = {name: tensor for name, tensor in state.items() if tensor.is_floating_point()}
        self.average = {
            name: torch.empty_like(tensor).copy_(weights[name])
            for name, tensor in self.live.items()
        }

    def _swap(self) -> None:
        for live, average in zip(self.live.values(), self.average.values(), strict=True):
            held = live.clone()
            live.copy_(average)
            average.copy_(held)
