"""The data.yaml of Ultralytics and Roboflow."""

from pathlib import Path

import yaml

from teabud_mm.annotations.formats.yolo import MAX_CLASSES
from teabud_mm.annotations.label_files import checked_names
from teabud_mm.annotations.paths import SPLIT_ALIASES, normalised, split_named_in, typed_path
from teabud_mm.annotations.text import read_text
from teabud_mm.errors import DataError, UserError

_YAML_NULLS = ("", "~", "null", "Null", "NULL")


class MissingSplitError(DataError):
    """Roboflow names a test folder even where it exports none."""


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that the classes ``no`` and ``01`` keep their names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict:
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


def find_yaml(folder: Path) -> Path | None:
    files = sorted(folder.glob("[!.]*.y*ml"))
    found = [path for path in files if path.stem == "data"] or [
        path for path in files if read_yaml(path).keys() & {"names", *SPLIT_ALIASES}
    ]
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise UserError(f"{folder} holds several descriptions ({names}); pass one as --data")
    return found[0] if found else None


def yaml_names(content: dict, path: Path) -> tuple[str, ...] | None:
    names = content.get("names")
    if names is None and "nc" in content:
        if content["nc"] not in map(str, range(1, MAX_CLASSES + 1)):
            raise DataError([f"{path}: `nc` must be a number from 1 to {MAX_CLASSES}"])
        names = list(map(str, range(int(content["nc"]))))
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
    return checked_names(names, path)


def yaml_bases(content: dict, path: Path) -> list[Path]:
    """The folders from which the file's paths may count."""
    if not isinstance(content.get("path"), str):
        return [path.parent]
    # Ultralytics counts `path` from a datasets folder, which is usually the file's grandparent.
    bases = (path.parent, path.parent.parent, Path.cwd())
    roots = [normalised(base / typed_path(content["path"])) for base in bases]
    return [*filter(Path.is_dir, roots), path.parent]


def yaml_places(content: dict, key: str, path: Path) -> list[Path]:
    """The folders and files that ``key`` names."""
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
        # A path from another machine counts if its end, which must name the split, is here.
        tries += [normalised(path.parent / x) for x in tails if split_named_in(str(x))]
        place = next(filter(Path.exists, tries), None)
        if place is None:
            raise MissingSplitError(
                [f"{path}: `{key}` names {entry}, but {tries[0]} does not exist"]
            )
        places.append(place)
    return places
