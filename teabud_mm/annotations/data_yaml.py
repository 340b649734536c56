"""The data.yaml of Ultralytics and Roboflow."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import yaml

from teabud_mm.annotations.formats.yolo import MAX_CLASSES, TASKS, Scheme
from teabud_mm.annotations.paths import SPLIT_ALIASES, normalised, split_named_in, typed_path
from teabud_mm.annotations.records import LabelledSet
from teabud_mm.annotations.text import clean_name, read_text
from teabud_mm.errors import DataError, UserError

YAML_SUFFIXES = (".yaml", ".yml")
KEYS = {
    "names",
    "nc",
    "kpt_shape",
    "kpt_names",
    "task",
    "format",
    "unlabelled",
    "encoding",
    *SPLIT_ALIASES,
}
_YAML_NULLS = ("", "~", "null", "Null", "NULL")


class MissingSplitError(DataError):
    """Roboflow names a test folder even where it exports none."""


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that the classes ``no`` and ``01`` keep their names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value).lower() in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value).lower())
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, encoding: str | None = None) -> dict:
    try:
        content = yaml.load(read_text(path, encoding), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DataError([f"{path}:{line}: not valid YAML: {error.problem}"]) from error
    except yaml.YAMLError as error:
        raise DataError([f"{path}: not valid YAML: {error}"]) from error
    if not isinstance(content, dict):
        return {}
    return {key.lower(): value for key, value in content.items() if value not in _YAML_NULLS}


def find_yaml(folder: Path, encoding: str | None) -> Path | None:
    files = sorted(
        x for x in folder.glob("[!.]*.[yY]*[mM][lL]") if x.suffix.lower() in YAML_SUFFIXES
    )
    found = [path for path in files if path.stem.lower() == "data"] or [
        path for path in files if read_yaml(path, encoding).keys() & {"names", *SPLIT_ALIASES}
    ]
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise UserError(f"{folder} holds several descriptions ({names}); pass one as --data")
    return found[0] if found else None


def yaml_choice(content: dict, key: str, choices: Sequence[str], path: Path) -> str | None:
    if key in content and str(content[key]).lower() not in choices:
        raise DataError([f"{path}: `{key}` must be one of {', '.join(choices)}"])
    return content[key].lower() if key in content else None


def yaml_scheme(content: dict, path: Path, encoding: str | None) -> Scheme:
    """Return what the description says of the classes and the keypoints."""
    points = content.get("kpt_names", [])
    if isinstance(points, dict):  # Ultralytics gives a list for each class.
        if len(set(map(str, points.values()))) > 1:
            raise DataError([f"{path}: `kpt_names` must be the same for every class"])
        points = next(iter(points.values()), [])
    points = _name_list(points, "kpt_names", path) if points else ()
    shape = content.get("kpt_shape", [str(len(points)), "3"])
    match = re.fullmatch(
        r"(\d{1,3}) ([23])", " ".join(map(str, shape)) if isinstance(shape, list) else ""
    )
    if not match or (points and len(points) != int(match[1])):
        raise DataError(
            [
                f"{path}: `kpt_shape` must be [points, 2] or [points, 3], with as many points as "
                "`kpt_names`"
            ]
        )
    points = points or tuple(map(str, range(int(match[1]))))
    return Scheme(
        _class_names(content, path, encoding),
        points,
        int(match[2]),
        yaml_choice(content, "task", TASKS, path),
    )


def read_class_list(path: Path, encoding: str | None) -> tuple[str, ...]:
    return _name_list(read_text(path, encoding).strip().split("\n"), "names", path)


def _class_names(content: dict, path: Path, encoding: str | None) -> tuple[str, ...] | None:
    names = content.get("names")
    if names is None and "nc" in content:
        if content["nc"] not in map(str, range(1, MAX_CLASSES + 1)):
            raise DataError([f"{path}: `nc` must be a number from 1 to {MAX_CLASSES}"])
        names = list(map(str, range(int(content["nc"]))))
    if names is None:
        return None
    if isinstance(names, str) and typed_path(names).suffix:
        names = list(read_class_list(yaml_places(content, "names", path)[0], encoding))
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise DataError([f"{path}: the ids under `names` must run from 0 without a gap"])
        names = [names[str(index)] for index in range(len(names))]
    names = _name_list(names, "names", path)
    if content.get("nc", str(len(names))) != str(len(names)):
        raise DataError([f"{path}: `nc` does not equal the number of `names`, {len(names)}"])
    return names


def _name_list(names: object, key: str, path: Path) -> tuple[str, ...]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DataError([f"{path}: `{key}` must be a list such as [bud, leaf]"])
    cleaned = tuple(map(clean_name, names))
    if not cleaned or not all(cleaned):
        raise DataError([f"{path}: a name is empty"])
    name, count = Counter(cleaned).most_common(1)[0]
    if count > 1:
        raise DataError([f"{path}: the name {name!r} is given {count} times"])
    return cleaned


def yaml_bases(content: dict, path: Path) -> list[Path]:
    """Return the folders from which the file's paths may count."""
    if not isinstance(content.get("path"), str):
        return [path.parent]
    # Ultralytics counts `path` from a datasets folder, which is usually the file's grandparent.
    bases = (path.parent, path.parent.parent, Path.cwd())
    typed = typed_path(content["path"])
    roots = [normalised(base / typed) for base in bases]
    # A path from another machine counts if its end is a folder beside the file.
    roots += [path.parent.joinpath(*typed.parts[start:]) for start in range(1, len(typed.parts))]
    return [*filter(Path.is_dir, roots), path.parent]


def yaml_places(content: dict, key: str, path: Path) -> list[Path]:
    """Return the folders and files that ``key`` names."""
    places = []
    for entry in content[key] if isinstance(content[key], list) else [content[key]]:
        if not isinstance(entry, str):
            raise DataError([f"{path}: `{key}` must be a path or a list of paths"])
        typed = typed_path(entry)
        tries = [normalised(base / typed) for base in yaml_bases(content, path)]
        tails = [Path(*typed.parts[start:]) for start in range(1, len(typed.parts))]
        if typed.parts[:1] == ("..",) and tails:
            # Roboflow writes ../train/images for the folder beside the file. That goes first:
            # one level up may lie another export.
            tries.insert(0, normalised(path.parent / tails[0]))
        # A path from another machine counts if its end is here, and is not some other split's.
        tries += [normalised(path.parent / x) for x in tails if split_named_in(str(x)) or x.suffix]
        place = next(filter(Path.exists, tries), None)
        if place is None:
            raise MissingSplitError(
                [f"{path}: `{key}` names {entry}, but {tries[0]} does not exist"]
            )
        places.append(place)
    return places


def write_description(folder: Path, labelled: LabelledSet, keys: dict) -> None:
    """Write a data.yaml with the set's class names and keypoints, and with ``keys``."""
    content: dict = dict(names=list(labelled.classes))
    if points := list(labelled.point_names):
        content.update(
            kpt_shape=[len(points), 3],
            kpt_names={x: list(points) for x in range(len(labelled.classes))},
        )
    # Escaped, the file reads the same in UTF-8 and in the encoding of its labels.
    text = yaml.safe_dump(
        keys | content | keys, allow_unicode="encoding" not in keys, sort_keys=False
    )
    (folder / "data.yaml").write_text(text, "utf-8")
