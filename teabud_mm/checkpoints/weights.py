"""Loading weights into a model: all of them, or the layers that fit."""

from pathlib import Path

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from teabud_mm.checkpoints.foreign_pickle import Placeholder, read_without_code
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.checkpoints.import_weights import as_our_detector
from teabud_mm.errors import UserError

MIN_FITTING_SHARE = 0.1


def fitting_weights(model: nn.Module, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the entries of ``weights`` that ``model`` has under the same name and shape."""
    return {
        name: weights[name]
        for name, tensor in model.state_dict().items()
        if name in weights and weights[name].shape == tensor.shape
    }


def load_whole(model: nn.Module, checkpoint: Checkpoint) -> None:
    weights = checkpoint.state_dict
    fitting = len(fitting_weights(model, weights))
    if not fitting == len(weights) == len(model.state_dict()):
        raise UserError(
            f"{checkpoint.path} is of another model than the config's: {fitting} of its "
            f"{len(weights)} tensors fit"
        )
    model.load_state_dict(weights)


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read the weights of our checkpoint, MMEngine's, a bare state dict, or Ultralytics' YOLO11."""
    content = read_without_code(path)
    if isinstance(content, dict):
        if any(isinstance(content.get(key), Placeholder) for key in ("model", "ema")):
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
