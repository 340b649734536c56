"""What the class ids in each folder of YOLO files mean."""

from functools import cache
from pathlib import Path

from teabud_mm.annotations.data_yaml import find_yaml, read_class_list, read_yaml, yaml_scheme
from teabud_mm.annotations.formats.yolo import Scheme
from teabud_mm.errors import DataError

CLASS_LISTS = ("classes.txt", "labels.txt", "class_names.txt", "class.txt")
CLASS_LIST_SUFFIXES = (".names", ".labels")  # Darknet's, as CVAT and Roboflow export them.


def is_class_list(name: str) -> bool:
    return name.lower() in CLASS_LISTS or name.lower().endswith(CLASS_LIST_SUFFIXES)


class ClassLists:
    """Finds the class list or data.yaml that is nearest to a folder of labels.

    Args:
        given: What the dataset's own description says.
        folders: The dataset's folders, above which nothing is looked for.
        default_names: What bare ids mean if nothing else says so.
    """

    def __init__(
        self,
        given: Scheme,
        folders: frozenset[Path],
        encoding: str | None,
        default_names: tuple[str, ...] | None,
    ) -> None:
        self._given, self._folders, self._encoding = given, folders, encoding
        self._default_names = given.names or default_names
        self._renamed: dict[int, tuple[str, Path]] = {}
        self.scheme = cache(self._scheme)

    def _scheme(self, label_folder: Path) -> Scheme:
        scheme, names = self._given, None
        inside = [
            x
            for x in (label_folder, *label_folder.parents)
            if any(map(x.is_relative_to, self._folders))
        ]
        for folder in inside:
            lists = {
                x: read_class_list(x, self._encoding)
                for x in sorted(folder.iterdir())
                if is_class_list(x.name)
            }
            if len({tuple(map(str.casefold, own)) for own in lists.values()}) > 1:
                raise DataError(
                    [f"{' and '.join(map(str, lists))} list different classes; keep the right one"]
                )
            # With a description of its own, the dataset's other yaml files are alternatives to it.
            if (not self._given.names or folder not in self._folders) and (
                file := find_yaml(folder, self._encoding)
            ):
                own = yaml_scheme(read_yaml(file, self._encoding), file, self._encoding)
                scheme = own if scheme == self._given and (own.point_names or own.task) else scheme
                if own.names:
                    lists = {path: _reconcile(x, path, own.names) for path, x in lists.items()} or {
                        file: own.names
                    }
            if lists and not names:
                names = self._as_given(*next(iter(lists.items())))
        return scheme._replace(names=names or self._default_names)

    def _as_given(self, path: Path, names: tuple[str, ...]) -> tuple[str, ...]:
        if not self._given.names:
            return names
        meant = _reconcile(names, path, self._given.names)
        # Ids may be renamed only if every list agrees on what they stand for.
        for index, name in enumerate(names if meant is self._given.names else ()):
            other, other_path = self._renamed.setdefault(index, (name, path))
            if other != name:
                raise DataError(
                    [
                        f"{path}: calls class {index} {name!r}, but {other_path} calls it "
                        f"{other!r}; use these names in data.yaml"
                    ]
                )
        return meant


def _reconcile(names: tuple[str, ...], path: Path, given: tuple[str, ...]) -> tuple[str, ...]:
    """A list beside the labels knows their order. A data.yaml may rename the classes, by id."""
    spelling = {name.casefold(): name for name in given} | {name: name for name in given}
    known = [spelling.get(name) or spelling.get(name.casefold()) for name in names]
    if all(known):
        return tuple(filter(None, known))
    for index, name in enumerate(known):
        if name and given.index(name) != index:
            raise DataError(
                [
                    f"{path}: {name!r} is class {index} here, but class {given.index(name)} in "
                    "data.yaml; make the two lists agree"
                ]
            )
    return given
