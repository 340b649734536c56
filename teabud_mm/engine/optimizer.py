"""Parameter groups, and the optimizer step with summed accumulation and mixed precision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIMIZERS
from torch import Tensor, nn

from teabud_mm.errors import UserError
from teabud_mm.registry import OPTIM_WRAPPER_CONSTRUCTORS

NORMS = (nn.modules.batchnorm._NormBase, nn.GroupNorm, nn.LayerNorm)
FUSED = ("SGD", "Adam", "AdamW")


class DivergedError(UserError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"training stopped because {what} is not finite. Any last.pth and best.pth are from "
            "before that. Try a lower learning rate, or --no-amp on a GPU"
        )


def parameter_groups(model: nn.Module) -> list[dict]:
    """Sort every trainable parameter into weights, norm scales and biases; only weights decay.

    MMYOLO's constructor takes only what is called ``weight`` or ``bias``, and so would never
    train DyT's alpha or TSSA's temperature.
    """
    groups: dict[str, list[Tensor]] = dict(weights=[], norm_scales=[], biases=[])
    for name, parameter in model.named_parameters():
        owner, _, attribute = name.rpartition(".")
        if not parameter.requires_grad:
            continue
        if attribute == "bias":
            groups["biases"].append(parameter)
        elif isinstance(model.get_submodule(owner), NORMS):
            groups["norm_scales"].append(parameter)
        else:
            groups["weights"].append(parameter)
    return [
        dict(name=name, params=params) | ({} if name == "weights" else dict(weight_decay=0.0))
        for name, params in groups.items()
    ]


class RecipeOptimWrapper(OptimWrapper):
    """Sums gradients until ``ScheduleHook`` calls for a step. MMEngine's wrapper averages them.

    Args:
        amp_devices: The device types on which to train in mixed precision.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        clip_grad: dict | None = None,
        amp_devices: Sequence[str] = ("cuda",),
    ) -> None:
        super().__init__(optimizer, clip_grad=clip_grad)
        self.base_param_settings = None  # MMEngine's stand-in group would log a constant rate.
        self.params = [param for group in optimizer.param_groups for param in group["params"]]
        self.device_type = self.params[0].device.type
        self.amp = self.device_type in amp_devices
        if hasattr(torch.amp, "GradScaler"):
            self.scaler = torch.amp.GradScaler(self.device_type, enabled=self.amp)
        else:  # Compiled mmcv 2.0 comes with torch 2.0.
            self.scaler = torch.cuda.amp.GradScaler(enabled=self.amp)
        self.steps_after_batch = True
        self.grad_norm: Tensor | None = None

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with torch.autocast(self.device_type, torch.float16) if self.amp else nullcontext():
            yield

    def backward(self, loss: Tensor) -> None:
        super().backward(self.scaler.scale(loss))

    def should_update(self) -> bool:
        return self.steps_after_batch

    def step(self) -> None:
        self.scaler.unscale_(self.optimizer)
        if self.clip_grad_kwargs:
            # The stock method would wait for the device, to log the norm.
            self.grad_norm = self.clip_func(self.params, **self.clip_grad_kwargs)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def zero_grad(self) -> None:
        # In place: a gradient that a CUDA graph handed over would be overwritten by its next run.
        self.optimizer.zero_grad(set_to_none=False)

    def state_dict(self) -> dict:
        """Include the gradients that wait for a step: accumulation runs across epochs."""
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
            group | {key: own[key] for key in ("fused", "foreach") if key in own}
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


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class RecipeOptimConstructor:
    """Builds a :class:`RecipeOptimWrapper` over :func:`parameter_groups`."""

    def __init__(self, optim_wrapper_cfg: dict, paramwise_cfg: dict | None = None) -> None:
        if paramwise_cfg:
            raise UserError("the recipe fixes the parameter groups; remove paramwise_cfg")
        self.settings = dict(optim_wrapper_cfg)

    def __call__(self, model: nn.Module) -> RecipeOptimWrapper:
        settings = dict(self.settings)
        options = dict(settings.pop("optimizer"), params=parameter_groups(model))
        if options["type"] in FUSED and torch.__version__ >= "2.4" and "foreach" not in options:
            options.setdefault("fused", True)  # It also skips an overflowed step on the device.
        optimizer = OPTIMIZERS.build(options)
        for group in optimizer.param_groups:
            for param in group["params"]:
                param.grad = torch.zeros_like(param)
                # Fused SGD would leave these unwritten if its first step overflowed.
                if options["type"] == "SGD" and group["momentum"] and not group["dampening"]:
                    optimizer.state[param]["momentum_buffer"] = torch.zeros_like(param)
        return RecipeOptimWrapper(optimizer, **settings)
