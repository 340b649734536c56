"""Checkpoints: tensors and plain data, and nothing in them is ever executed.

The layout is in docs/training.md.
"""

import io
import json
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from mmengine.utils import apply_to
from torch import Tensor, nn

from teabud_mm.errors import UserError
from teabud_mm.files import write_atomically

FORMAT_VERSION = 1
# Commands take these as defaults and write them into config.py, so their types are checked.
SETTING_TYPES = dict(
    data=str, single_class=bool, recipe=str, imgsz=int, epochs=int, batch=int, seed=int
)


def write_checkpoint(checkpoint: dict, path: Path) -> None:
    checkpoint["meta"]["format_version"] = FORMAT_VERSION
    content = io.BytesIO()
    torch.save(apply_to(checkpoint, torch.is_tensor, Tensor.cpu), content)
    write_atomically(path, content.getbuffer())


def read_checkpoint(path: str | Path) -> dict:
    if not Path(path).is_file():
        raise UserError(f"there is no checkpoint at {path}")
    try:
        checkpoint = load_zip_only(Path(path), weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{path} is not a teabud_mm checkpoint: it holds more than tensors and plain data, "
            "and loading that could run code. For Ultralytics' files there is import-weights"
        ) from error
    except PermissionError:
        raise
    except Exception as error:  # A damaged file can fail anywhere in the zip or pickle readers.
        raise UserError(f"{path} is damaged, or is not a checkpoint") from error

    version = _dig(checkpoint, "meta", "format_version")
    if type(version) is int and version > FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}; upgrade teabud_mm to read it")
    if type(version) is not int or version != FORMAT_VERSION or not _well_formed(checkpoint):
        raise UserError(f"{path} is not a teabud_mm checkpoint")
    return checkpoint


def checkpoint_classes(checkpoint: dict) -> tuple[str, ...]:
    return tuple(checkpoint["meta"]["dataset_meta"]["classes"])


def fitting_weights(model: nn.Module, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The entries of ``weights`` that ``model`` has under the same name and shape."""
    return {
        name: weights[name]
        for name, tensor in model.state_dict().items()
        if name in weights and weights[name].shape == tensor.shape
    }


def load_whole(model: nn.Module, weights: dict[str, Tensor], path: str | Path) -> None:
    fitting = len(fitting_weights(model, weights))
    if not fitting == len(weights) == len(model.state_dict()):
        raise UserError(
            f"{path} is of another model than the config's: {fitting} of its "
            f"{len(weights)} tensors fit"
        )
    model.load_state_dict(weights)


def differences(saved: Any, current: Any, key: str = "") -> Iterator[str]:
    """Name each place where two nests of plain data differ."""
    if isinstance(saved, dict) and isinstance(current, dict):
        for name in saved | current:
            yield from differences(saved.get(name), current.get(name), f"{key}.{name}")
    elif isinstance(saved, list) and isinstance(current, list) and len(saved) == len(current):
        yield from differences(dict(enumerate(saved)), dict(enumerate(current)), key)
    elif type(saved) is Tensor or saved != current:
        yield f"{key[1:]} was {saved!r} and is now {current!r}"


def plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def load_zip_only(path: Path, **options: Any) -> Any:
    """Torch hands its tar format and TorchScript to loaders that ignore the ``options``."""
    with path.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
        with ZipFile(file) as archive:
            if not is_zip or any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise pickle.UnpicklingError
        file.seek(0)
        return torch.load(file, map_location="cpu", **options)


def _dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _well_formed(checkpoint: dict) -> bool:
    classes = _dig(checkpoint, "meta", "dataset_meta", "classes")
    weights = checkpoint.get("state_dict")
    return (
        isinstance(classes, list | tuple)
        and {type(name) for name in classes} == {str}
        and isinstance(weights, dict)
        and all(map(torch.is_tensor, weights.values()))
        and type(checkpoint["meta"].get("epoch")) is int
        and getattr(checkpoint["meta"].get("trained_on"), "ndim", None) == 1
        and all(
            type(_dig(checkpoint, "meta", "settings", name)) is kind
            for name, kind in SETTING_TYPES.items()
        )
    )
