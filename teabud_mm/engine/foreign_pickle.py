"""Reading the tensors out of a file that pickles whole modules, without their code."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from teabud_mm.engine.checkpoint import load_zip_only
from teabud_mm.errors import UserError

_HARMLESS: dict[tuple[str, str], Callable] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): lambda data, *_: data,
}


class Inert:
    """Stands for every other class or function that a file names. It only keeps its state."""

    state: Any = None

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, key: object, value: object) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if make := _HARMLESS.get((module, name)):
            return lambda *arguments: make(*arguments)  # A pickle can set its callee's attributes.
        return type(name, (Inert,), {})


def read_inert(path: Path) -> Any:
    if not path.is_file():
        raise UserError(f"there is no checkpoint at {path}")
    reader = SimpleNamespace(__name__="inert", Unpickler=_Unpickler)
    try:
        return load_zip_only(path, pickle_module=reader, weights_only=False)
    except PermissionError:
        raise
    except Exception as error:  # A damaged file can fail anywhere in the zip or pickle readers.
        raise UserError(f"{path} is damaged, or is not a checkpoint") from error


def named_modules(module: Inert, prefix: str = "") -> Iterator[tuple[str, Inert]]:
    """Each with its dotted name, which ends in a dot."""
    yield prefix, module
    for name, child in module.state["_modules"].items():
        if child is not None:
            yield from named_modules(child, f"{prefix}{name}.")
