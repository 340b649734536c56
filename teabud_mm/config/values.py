"""Reading, setting and comparing the nested values of a config."""

import json
from collections.abc import Iterator
from typing import Any

from mmengine import Config
from torch import Tensor


def get_key(cfg: Config, key: str) -> Any:
    value = cfg
    for name in key.split("."):
        value = value[name]
    return value


def set_key(cfg: Config, key: str, value: Any) -> None:
    parent, _, name = key.rpartition(".")
    (get_key(cfg, parent) if parent else cfg)[name] = value


def plain(value: Any) -> Any:
    """Return a copy that holds only what JSON can."""
    return json.loads(json.dumps(value, default=str))


def differences(saved: Any, current: Any, key: str = "") -> Iterator[str]:
    """Name each place where two nests of plain data differ."""
    if isinstance(saved, dict) and isinstance(current, dict):
        for name in saved | current:
            yield from differences(saved.get(name), current.get(name), f"{key}.{name}")
    elif isinstance(saved, list) and isinstance(current, list) and len(saved) == len(current):
        yield from differences(dict(enumerate(saved)), dict(enumerate(current)), key)
    elif type(saved) is Tensor or saved != current:
        yield f"{key[1:]} was {saved!r} and is now {current!r}"
