"""Reading the tensors out of a file that pickles whole modules, without their code."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from teabud_mm.checkpoints.format import load_file

_HARMLESS: dict[tuple[str, str], Callable] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): lambda data, *_: data,
}


class Placeholder:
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
        return type(name, (Placeholder,), {})


def read_without_code(path: Path) -> Any:
    reader = SimpleNamespace(__name__="without_code", Unpickler=_Unpickler)
    return load_file(path, pickle_module=reader, weights_only=False)


def named_modules(module: Placeholder, prefix: str = "") -> Iterator[tuple[str, Placeholder]]:
    """Yield each module with its dotted name, which ends in a dot."""
    yield prefix, module
    for name, child in module.state["_modules"].items():
        if child is not None:
            yield from named_modules(child, f"{prefix}{name}.")
