"""Which images belong to which split, from a data.yaml or from a folder's shape."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from teabud_mm.annotations.images import IMAGE_SUFFIXES
from teabud_mm.annotations.text import read_text
from teabud_mm.errors import DataError, UserError

SPLIT_ALIASES = dict(train="train", val="val", valid="val", validation="val", test="test")
CLASS_LISTS = ("classes.txt", "labels.txt")
_YAML_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Layout:
    """``splits`` list their images when called: a split that is not used may be missing."""

    splits: dict[str, Callable[[], list[Path]]]
    names: tuple[str, ...] | None


def find_layout(data: str | Path) -> Layout:
    path = _normalised(Path(data).expanduser())
    if path.is_dir():
        description = _find_yaml(path)
        return _yaml_layout(description) if description else _folder_layout(path)
    if not path.exists():
        raise UserError(
            f"there is no data at {path}. Pass --data with a data.yaml or a folder of labelled "
            "photos, or run `teabud demo` to train on synthetic images"
        )
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise UserError(f"{path} is neither a data.yaml nor a folder")
    return _yaml_layout(path)


def read_class_list(path: Path) -> tuple[str, ...]:
    return _checked_names([line.strip() for line in read_text(path).rstrip().split("\n")], path)


def _normalised(path: Path) -> Path:
    # Not resolve(): labels lie beside a linked image, not beside the link's target.
    return Path(os.path.abspath(path))  # noqa: PTH100


def _list_images(folder: Path) -> list[Path]:
    images, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_unreadable):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        images += [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    return images


def _unreadable(error: OSError) -> None:
    raise DataError([f"{error.filename}: {error.strerror}"])


def _folder_layout(root: Path) -> Layout:
    """A folder named train, val or test anywhere below ``root`` holds that split."""
    splits: dict[str | None, list[Path]] = {}
    for image in _list_images(root):
        folders = (SPLIT_ALIASES.get(name.lower()) for name in image.relative_to(root).parts[:-1])
        splits.setdefault(next(filter(None, folders), None), []).append(image)
    if not splits:
        raise UserError(f"{root} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    unsplit = splits.pop(None, [])
    splits.setdefault("train", unsplit)
    return Layout({name: images.copy for name, images in splits.items() if name and images}, None)


def _find_yaml(folder: Path) -> Path | None:
    files = sorted(folder.glob("[!.]*.y*ml"))
    found = [path for path in files if path.stem == "data"] or [
        path for path in files if _read_yaml(path).keys() & {"names", *SPLIT_ALIASES}
    ]
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise UserError(f"{folder} holds several descriptions ({names}); pass one as --data")
    return found[0] if found else None


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that the classes ``no`` and ``01`` keep their names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read_yaml(path: Path) -> dict:
    try:
        content = yaml.load(read_text(path), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DataError([f"{path}:{line}: not valid YAML: {error.problem}"]) from error
    except yaml.YAMLError as error:
        raise DataError([f"{path}: not valid YAML: {error}"]) from error
    if not isinstance(content, dict):
        return {}
    return {key: value for key, value in content.items() if value not in _YAML_NULLS}


def _yaml_layout(path: Path) -> Layout:
    content = _read_yaml(path)
    bases = [path.parent]
    if isinstance(content.get("path"), str):
        root = _typed_path(content["path"])
        # Ultralytics counts `path` from a datasets folder, which is usually the file's grandparent.
        roots = [base / root for base in (path.parent, path.parent.parent, Path.cwd())]
        bases = [*filter(Path.is_dir, roots), path.parent]
    splits: dict[str, Callable[[], list[Path]]] = {
        SPLIT_ALIASES[key]: partial(_list_entries, path, bases, key, entries)
        for key, entries in content.items()
        if key in SPLIT_ALIASES
    }
    names = _yaml_names(content, path)
    if not splits and not names:
        raise DataError([f"{path}: has no `train:`, `val:`, `test:` or `names:` line"])
    return Layout(splits or _folder_layout(path.parent).splits, names)


def _yaml_names(content: dict, path: Path) -> tuple[str, ...] | None:
    names = content.get("names")
    if names is None:
        return None
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise DataError([f"{path}: the ids under `names` must run from 0 without a gap"])
        names = [names[str(index)] for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DataError([f"{path}: `names` must be a list such as [bud, leaf]"])
    if content.get("nc", str(len(names))) != str(len(names)):
        raise DataError([f"{path}: `nc` does not equal the number of `names`, {len(names)}"])
    return _checked_names(names, path)


def _checked_names(names: list[str], path: Path) -> tuple[str, ...]:
    if not names or not all(names):
        raise DataError([f"{path}: a class name is empty"])
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError([f"{path}: the class name {name!r} is given {count} times"])
    return tuple(names)


def _typed_path(text: str) -> Path:
    return Path(os.path.expanduser(text.strip().replace("\\", "/")))  # noqa: PTH111


def _list_entries(path: Path, bases: list[Path], key: str, entries: object) -> list[Path]:
    images = []
    for entry in entries if isinstance(entries, list) else [entries]:
        if not isinstance(entry, str):
            raise DataError([f"{path}: `{key}` must be a folder, a list file or a list of them"])
        typed = _typed_path(entry)
        places = [_normalised(base / typed) for base in bases]
        if typed.parts[:1] == ("..",) and len(typed.parts) > 1:
            # Roboflow writes ../train/images for the folder beside the file. That goes first:
            # one level up may lie another export.
            places.insert(0, path.parent.joinpath(*typed.parts[1:]))
        place = next(filter(Path.exists, places), None)
        if place is None:
            raise DataError([f"{path}: `{key}` names {entry}, but {places[0]} does not exist"])
        images += _list_images(place) if place.is_dir() else _read_list(place, bases)
    return images


def _read_list(path: Path, bases: list[Path]) -> list[Path]:
    images, faults = [], []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            places = (base / _typed_path(line) for base in (path.parent, *bases, Path.cwd()))
            place = next(filter(os.path.isfile, places), None)
            if place is None:
                faults.append(f"{path}:{number}: there is no image {line.strip()}")
            else:
                images.append(_normalised(place))
    if faults:
        raise DataError(faults)
    return images
