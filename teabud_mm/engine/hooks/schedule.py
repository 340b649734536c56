"""Applies the schedule to the optimizer."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from teabud_mm.engine.schedule import Schedule
from teabud_mm.registry import HOOKS

FEW_STEPS = 1000


@HOOKS.register_module()
class ScheduleHook(Hook):
    """Sets learning rate, momentum and accumulation. ``settings`` are :class:`Schedule`'s."""

    priority = "HIGHEST"  # Before RuntimeInfoHook logs the learning rate.

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def before_train(self, runner: Runner) -> None:
        loader, wrapper = runner.train_dataloader, runner.optim_wrapper
        batch_size = loader.batch_size * runner.world_size
        self.schedule = Schedule(runner.max_epochs, len(loader), batch_size, **self.settings)
        self.step_batches = self.schedule.step_batches()
        for group in wrapper.optimizer.param_groups:
            if group["name"] == "weights":
                nominal = wrapper.defaults["weight_decay"]
                group["weight_decay"] = self.schedule.weight_decay(nominal)
        steps = len(self.step_batches)
        runner.logger.info(
            f"{runner.max_epochs} epochs of {len(loader)} batches of {batch_size} images make "
            f"{steps} optimizer steps ({type(wrapper.optimizer).__name__}, "
            f"{'mixed precision' if wrapper.amp else 'float32'})"
        )
        if steps < FEW_STEPS and self.schedule.nominal_batch_size:
            runner.logger.warning(
                "That is few for training from scratch. `--recipe field` suits small sets."
            )

    def before_train_iter(self, runner: Runner, **_: Any) -> None:
        wrapper, batch = runner.optim_wrapper, runner.iter
        for group in wrapper.optimizer.param_groups:
            is_bias = group["name"] == "biases"
            group["lr"] = self.schedule.learning_rate(batch, wrapper.defaults["lr"], is_bias)
            if "momentum" in group:
                group["momentum"] = self.schedule.momentum(batch, wrapper.defaults["momentum"])
        wrapper.steps_after_batch = batch in self.step_batches
