"""Losses reach the log without holding up the device."""

from typing import Any

import torch
from mmengine.hooks import RuntimeInfoHook
from mmengine.runner import Runner
from torch import Tensor

from teabud_mm.registry import HOOKS


@HOOKS.register_module()
class DeferredInfoHook(RuntimeInfoHook):
    """Reads the losses only when the logger is due. The stock hook reads each at every step."""

    def __init__(self, interval: int = 50) -> None:
        self.interval = interval
        self.waiting: list[tuple[str, Tensor]] = []

    def after_train_iter(self, runner: Runner, batch_idx: int, outputs: dict, **_: Any) -> None:
        values = dict(outputs, grad_norm=getattr(runner.optim_wrapper, "grad_norm", None))
        self.waiting += [(name, x.detach().float()) for name, x in values.items() if x is not None]
        due = self.every_n_inner_iters(batch_idx, self.interval)
        if due or self.end_of_epoch(runner.train_dataloader, batch_idx):
            names, tensors = zip(*self.waiting, strict=True)
            for name, value in zip(names, torch.stack(tensors).tolist(), strict=True):
                runner.message_hub.update_scalar(f"train/{name}", value)
            self.waiting.clear()
