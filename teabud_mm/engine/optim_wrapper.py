"""The optimizer step, with accumulation and mixed precision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from teabud_mm.errors import UserError

WRAPPER_TYPES = ("OptimWrapper", "AmpOptimWrapper")


class DivergedError(UserError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"training stopped because {what} is not finite. Any last.pth and best.pth are from "
            "before that. Try a lower learning rate, or --no-amp"
        )


def build_wrapper(
    optimizer: torch.optim.Optimizer, type: str = "OptimWrapper", **settings: Any
) -> "RecipeOptimWrapper":
    """Our wrapper does the work of both of MMEngine's, and takes their settings."""
    if str(type).removeprefix("mmengine.") not in WRAPPER_TYPES:
        raise UserError(f"optim_wrapper.type is {' or '.join(WRAPPER_TYPES)}; {type} cannot work")
    if type.endswith("AmpOptimWrapper"):
        settings["amp_devices"] = ("cuda", "cpu")
    return RecipeOptimWrapper(optimizer, **settings)


def cpu_has_bfloat16() -> bool:
    """Other CPUs emulate bfloat16, which is much slower than float32."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


class RecipeOptimWrapper(OptimWrapper):
    """Sums gradients until ``ScheduleHook`` calls for a step, and never waits for the device.

    Args:
        accumulative_counts: Step after this many batches and average their gradients, as
            MMEngine does. By default the recipe's ``nominal_batch_size`` decides.
        clip_grad: As in MMEngine's ``OptimWrapper``.
        amp_devices: The device types on which to train in mixed precision.
        dtype: The type of mixed precision. By default it is float16 on CUDA, and bfloat16 on a
            CPU that has it.
        loss_scale: As in MMEngine's ``AmpOptimWrapper``.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        accumulative_counts: int | None = None,
        clip_grad: dict | None = None,
        amp_devices: Sequence[str] = (),
        dtype: str | None = None,
        loss_scale: str | float | dict = "dynamic",
    ) -> None:
        super().__init__(optimizer, accumulative_counts or 1, clip_grad)
        self.accumulative_counts = accumulative_counts
        self.base_param_settings = None  # MMEngine's stand-in group would log a constant rate.
        self.params = [param for group in optimizer.param_groups for param in group["params"]]
        self.device_type = self.params[0].device.type
        on_cpu = "bfloat16" if cpu_has_bfloat16() else "float32"
        dtype = dtype or (on_cpu if self.device_type == "cpu" else "float16")
        self.dtype = getattr(torch, dtype) if self.device_type in amp_devices else torch.float32

        # Only float16 has so small a range that its gradients need scaling.
        scaling: dict = dict(enabled=self.dtype == torch.float16)
        self._fixed_scale = float(loss_scale) if isinstance(loss_scale, int | float) else None
        if self._fixed_scale:
            scaling.update(init_scale=self._fixed_scale)
        elif isinstance(loss_scale, dict):
            scaling.update(loss_scale)
        if hasattr(torch.amp, "GradScaler"):
            self.scaler = torch.amp.GradScaler(self.device_type, **scaling)
        else:  # Compiled mmcv 2.0 comes with torch 2.0.
            self.scaler = torch.cuda.amp.GradScaler(**scaling)
        self.steps_after_batch = True
        self.grad_norm: Tensor | None = None

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        mixed = self.dtype != torch.float32
        with torch.autocast(self.device_type, self.dtype) if mixed else nullcontext():
            yield

    def backward(self, loss: Tensor) -> None:
        super().backward(self.scaler.scale(loss))

    def should_update(self) -> bool:
        if self.accumulative_counts:
            self.steps_after_batch = super().should_update()
        return self.steps_after_batch

    def step(self) -> None:
        self.scaler.unscale_(self.optimizer)
        if self.clip_grad_kwargs:
            # The stock method would wait for the device, to log the norm.
            self.grad_norm = self.clip_func(self.params, **self.clip_grad_kwargs)
        self.scaler.step(self.optimizer)
        self.scaler.update(self._fixed_scale)

    def zero_grad(self) -> None:
        # This is done in place, because a CUDA graph overwrites the gradients that it hands over.
        self.optimizer.zero_grad(set_to_none=False)

    def state_dict(self) -> dict:
        """Include the gradients that wait for a step, since accumulation runs across epochs."""
        waiting = [
            None if p.grad is None or not p.grad.any() else p.grad / self.scaler.get_scale()
            for p in self.params
        ]
        return dict(
            optimizer=self.optimizer.state_dict(),
            scaler=self.scaler.state_dict(),
            gradients=waiting,
        )

    def load_state_dict(self, state_dict: dict) -> None:
        saved = state_dict["optimizer"]
        groups = zip(saved["param_groups"], self.optimizer.param_groups, strict=True)
        # Whether to fuse is this machine's choice, and not part of the run.
        here = [
            own | group | {key: own[key] for key in ("fused", "foreach") if key in own}
            for group, own in groups
        ]
        self.optimizer.load_state_dict(saved | dict(param_groups=here))
        for param, state in self.optimizer.state.items():
            for name, value in state.items():
                if name != "step" and torch.is_tensor(value):  # A fused kernel ignores strides.
                    state[name] = torch.empty_like(param).copy_(value)
        if state_dict["scaler"]:
            self.scaler.load_state_dict(state_dict["scaler"])
        for param, gradient in zip(self.params, state_dict["gradients"], strict=True):
            if gradient is not None:
                param.grad = torch.empty_like(param).copy_(gradient) * self.scaler.get_scale()
