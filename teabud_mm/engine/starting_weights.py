"""Starting a model from whatever layers of another fit it."""

from pathlib import Path

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from teabud_mm.engine.checkpoint import fitting_weights
from teabud_mm.engine.foreign_pickle import Inert, read_inert
from teabud_mm.engine.import_weights import as_our_detector
from teabud_mm.errors import UserError

MIN_FITTING_SHARE = 0.1


def read_weights(path: Path) -> dict[str, Tensor]:
    """From our checkpoint, MMEngine's, a bare state dict, or Ultralytics' YOLO11."""
    content = read_inert(path)
    if isinstance(content, dict):
        if any(isinstance(content.get(key), Inert) for key in ("model", "ema")):
            return dict(as_our_detector(content, path).detector.state_dict())
        weights = content.get("state_dict", content)
        if isinstance(weights, dict) and weights and all(map(torch.is_tensor, weights.values())):
            return {str(name).removeprefix("module."): tensor for name, tensor in weights.items()}
    raise UserError(f"{path} holds no weights")


def start_from(model: nn.Module, path: Path) -> str:
    """Load each layer that fits whole, and say how many did.

    A batch norm is no use without the convolution before it, so the two are one layer.
    """
    fitting = fitting_weights(model, read_weights(path))
    layers: dict[str, list[str]] = {}
    for name in model.state_dict():
        owner = name.rpartition(".")[0]
        parent = owner.rpartition(".")[0]
        layers.setdefault(
            parent if isinstance(model.get_submodule(parent), ConvModule) else owner, []
        ).append(name)
    whole = [names for names in layers.values() if all(name in fitting for name in names)]
    loaded = {name: fitting[name] for names in whole for name in names}
    share = sum(map(Tensor.numel, loaded.values())) / sum(
        map(Tensor.numel, model.state_dict().values())
    )
    message = (
        f"{len(whole)} of the model's {len(layers)} layers, {share:.0%} of its weights, fit {path}"
    )
    if share < MIN_FITTING_SHARE:
        raise UserError(f"only {message}")
    model.load_state_dict(loaded, strict=False)
    return message
