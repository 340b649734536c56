"""Loading weights into a model: all of them, or the layers that fit."""

from dataclasses import dataclass
from pathlib import Path

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from teabud_mm.checkpoints.foreign_pickle import Placeholder, read_without_code
from teabud_mm.checkpoints.format import Checkpoint, as_checkpoint
from teabud_mm.checkpoints.import_weights import as_our_detector
from teabud_mm.config_files import find_checkpoint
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


@dataclass(frozen=True)
class StartingWeights:
    """The weights that a run starts from. ``checkpoint`` is set if the file is one of ours."""

    path: Path
    state_dict: dict[str, Tensor]
    checkpoint: Checkpoint | None = None


def read_weights(path: Path) -> StartingWeights:
    """Read the weights of our checkpoint, MMEngine's, a bare state dict, or Ultralytics' YOLO11."""
    path = find_checkpoint(path)
    content = read_without_code(path)
    if isinstance(content, dict):
        if isinstance(content.get("meta"), dict) and "teabud_mm_version" in content["meta"]:
            checkpoint = as_checkpoint(content, path)
            return StartingWeights(path, checkpoint.state_dict, checkpoint)
        if any(isinstance(content.get(key), Placeholder) for key in ("model", "ema")):
            return StartingWeights(path, as_our_detector(content, path).detector.state_dict())
        weights = content.get("state_dict", content)
        if isinstance(weights, dict) and weights and all(map(torch.is_tensor, weights.values())):
            return StartingWeights(
                path, {str(x).removeprefix("module."): weights[x] for x in weights}
            )
    raise UserError(f"{path} holds no weights")


def start_from(model: nn.Module, start: StartingWeights) -> str:
    """Load each layer that fits whole, and say how many did.

    A batch norm is no use without the convolution before it, so the two are one layer.
    """
    fitting = fitting_weights(model, start.state_dict)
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
    message = f"{len(whole)} of the model's {len(layers)} layers, {share:.0%} of its weights, "
    message += f"fit {start.path}"
    if share < MIN_FITTING_SHARE:
        raise UserError(f"only {message}")
    model.load_state_dict(loaded, strict=False)
    return message
