"""Building the optimizer: every parameter once, in groups that the schedule can tell apart."""

import torch
from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIMIZERS
from torch import nn

from teabud_mm.engine.optim_wrapper import RecipeOptimWrapper, build_wrapper
from teabud_mm.errors import UserError
from teabud_mm.registry import OPTIM_WRAPPER_CONSTRUCTORS

NORMS = (nn.modules.batchnorm._NormBase, nn.GroupNorm, nn.LayerNorm)
FUSED = ("SGD", "Adam", "AdamW")
GROUP_NAMES = ("weights", "norm_scales", "biases")
PARAMWISE_KEYS = {"custom_keys", "bypass_duplicate", "bias_lr_mult", "dcn_offset_lr_mult"} | {
    f"{kind}_decay_mult" for kind in ("bias", "norm", "dwconv", "flat")
}


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class RecipeOptimConstructor(DefaultOptimWrapperConstructor):
    """Sorts every trainable parameter into weights, norm scales and biases. Only weights decay.

    MMYOLO's constructor takes only what is called ``weight`` or ``bias``, and so would never
    train DyT's alpha or TSSA's temperature.

    Args:
        optim_wrapper_cfg: The config's ``optim_wrapper``.
        paramwise_cfg: Rates and decay for single layers, by MMEngine's rules.

    Example:
        >>> slow_backbone = dict(custom_keys=dict(backbone=dict(lr_mult=0.1)))
        >>> optim_wrapper = dict(paramwise_cfg=slow_backbone)
    """

    def __call__(self, model: nn.Module) -> RecipeOptimWrapper:
        options = dict(self.optimizer_cfg, params=self._groups(getattr(model, "module", model)))
        if options["type"] in FUSED and torch.__version__ >= "2.4" and "foreach" not in options:
            options.setdefault("fused", True)  # It also skips an overflowed step on the device.
        optimizer = OPTIMIZERS.build(options)
        for group in optimizer.param_groups:
            for param in group["params"]:
                param.grad = torch.zeros_like(param)
                # Fused SGD would leave these unwritten if its first step overflowed.
                if options["type"] == "SGD" and group["momentum"] and not group["dampening"]:
                    optimizer.state[param]["momentum_buffer"] = torch.zeros_like(param)
        return build_wrapper(optimizer, **self.optim_wrapper_cfg)

    def _groups(self, model: nn.Module) -> list[dict]:
        """Parameters with equal settings share a group, because each group costs kernel calls."""
        own_settings = self._paramwise_settings(model) if self.paramwise_cfg else {}
        groups: dict[str, dict] = {}
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                kind = _group_name(model, name)
                settings = dict(name=kind) | ({} if kind == "weights" else dict(weight_decay=0.0))
                settings |= own_settings.get(parameter, {})
                group = groups.setdefault(repr(settings), settings | dict(params=[]))
                group["params"].append(parameter)
        return sorted(groups.values(), key=lambda group: GROUP_NAMES.index(group["name"]))

    def _paramwise_settings(self, model: nn.Module) -> dict[nn.Parameter, dict]:
        if unknown := self.paramwise_cfg.keys() - PARAMWISE_KEYS:
            raise UserError(f"paramwise_cfg has no setting {min(unknown)}")
        names = [name for name, _ in model.named_parameters()]
        for key in self.paramwise_cfg.get("custom_keys", {}):
            if not any(key in name for name in names):
                raise UserError(f"paramwise_cfg names {key}, but no parameter has that in its name")
        singles: list[dict] = []
        self.add_params(singles, model)
        return {single.pop("params")[0]: single for single in singles}


def _group_name(model: nn.Module, parameter_name: str) -> str:
    owner, _, attribute = parameter_name.rpartition(".")
    if attribute == "bias":
        return "biases"
    return "norm_scales" if isinstance(model.get_submodule(owner), NORMS) else "weights"
