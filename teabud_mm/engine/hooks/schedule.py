"""Applies the schedule to the optimizer."""

import warnings
from typing import Any

from mmengine.hooks import ParamSchedulerHook
from mmengine.runner import Runner

from teabud_mm.engine.schedule import Schedule
from teabud_mm.registry import HOOKS

FEW_STEPS = 1000


@HOOKS.register_module()
class ScheduleHook(ParamSchedulerHook):
    """Sets the learning rate, momentum and accumulation of each batch.

    If the config has a ``param_scheduler``, that sets the rate and momentum instead.

    Args:
        settings: Those of :class:`~teabud_mm.engine.schedule.Schedule`.
    """

    priority = "HIGHEST"  # It must run before RuntimeInfoHook logs the learning rate.

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def before_run(self, runner: Runner) -> None:
        # A resumed run is about to load groups whose values the schedule has already changed.
        groups = getattr(runner.optim_wrapper, "param_groups", ())
        self.initial = [dict(group) for group in groups]

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Step the schedulers through the past epochs. A saved state would not follow --epochs."""
        if not runner.param_schedulers:
            return
        for group, initial in zip(runner.optim_wrapper.param_groups, self.initial, strict=True):
            group.update(initial)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They warn that the optimizer has not stepped yet.
            for row in checkpoint["training"]["history"]:
                for batch in range(len(runner.train_dataloader)):
                    self.after_train_iter(runner, batch)
                self.after_train_epoch(runner)
                if "map50" in row:
                    self.after_val_epoch(runner, row)

    def before_train(self, runner: Runner) -> None:
        loader, wrapper = runner.train_dataloader, runner.optim_wrapper
        batch_size = loader.batch_sampler.batch_size * runner.world_size
        counts = wrapper.accumulative_counts
        settings: dict = self.settings | (dict(nominal_batch_size=None) if counts else {})
        self.schedule = Schedule(runner.max_epochs, len(loader), batch_size, **settings)
        self.step_batches = self.schedule.step_batches()
        for group, initial in zip(wrapper.param_groups, self.initial, strict=True):
            if "weight_decay" in group:
                group["weight_decay"] = self.schedule.weight_decay(initial["weight_decay"])
        steps = -(-len(self.step_batches) // (counts or 1))
        runner.logger.info(
            f"{runner.max_epochs} epochs of {len(loader)} batches of {batch_size} images make "
            f"{steps} optimizer steps ({type(wrapper.optimizer).__name__}, "
            f"{str(wrapper.dtype).removeprefix('torch.')})"
        )
        if steps < FEW_STEPS and self.schedule.nominal_batch_size:
            runner.logger.warning(
                "That is few for training from scratch. `--recipe field` suits small sets."
            )

    def before_train_iter(self, runner: Runner, **_: Any) -> None:
        wrapper, batch = runner.optim_wrapper, runner.iter
        wrapper.steps_after_batch = batch in self.step_batches
        if runner.param_schedulers:
            return
        for group, initial in zip(wrapper.param_groups, self.initial, strict=True):
            is_bias = group.get("name") == "biases"
            group["lr"] = self.schedule.learning_rate(batch, initial["lr"], is_bias)
            if "momentum" in group:
                group["momentum"] = self.schedule.momentum(batch, initial["momentum"])
