"""Reading, setting and comparing the nested values of a config."""

import json
from collections.abc import Container, Iterator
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


def without_keys(value: Any, keys: Container[str]) -> Any:
    """Return a copy of nested data that has none of ``keys`` at any depth."""
    if isinstance(value, dict):
        return {key: without_keys(value[key], keys) for key in value if key not in keys}
    return [without_keys(x, keys) for x in value] if isinstance(value, list) else value


def nested_dicts(value: Any) -> Iterator[dict]:
    """Yield every dict in nested data, the outer ones first."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nested_dicts(item)
