"""The label files that belong to each photo."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from teabud_mm.annotations.class_lists import is_class_list
from teabud_mm.annotations.formats.coco import CocoFile, is_coco
from teabud_mm.annotations.formats.collection import LabelCollection
from teabud_mm.annotations.formats.cvat import CvatFile
from teabud_mm.annotations.formats.label_studio import LabelStudioFile, is_label_studio
from teabud_mm.annotations.paths import IMAGE_FOLDERS, LABEL_FOLDERS, loose_name
from teabud_mm.annotations.text import read_json, read_xml
from teabud_mm.errors import DataError
from teabud_mm.images.finding import PICTURE_SUFFIXES, select, walk

LABEL_SUFFIXES = (".txt", ".xml", ".json")
# The start of a YOLO or VisDrone row, of VOC's xml, or of LabelMe's json.
_LABEL_TEXT = re.compile(rb'^\W{0,3}\s*\d+(\.0*)?([ \t,]+[-+.\deE]+){4}|<annotation[ >]|"shapes"')


class LabelFinder:
    """Matches photos with their label files, and keeps what it could not match.

    Attributes:
        faults: For a photo, why its label file is in doubt.
        collections: The files that label many photos each.
        strays: Files that look like labels, and belong to no photo.
        unreadable: The faults of json and xml files that may be labels, or may be anything else.
        neighbours: For each folder that was searched for folders of labels, what it had.
    """

    def __init__(self, encoding: str | None) -> None:
        self.encoding = encoding
        self.faults: dict[Path, str] = {}
        self.collections: dict[Path, LabelCollection] = {}
        self.strays: list[Path] = []
        self.unreadable: list[str] = []
        self.neighbours: dict[Path, list[Path]] = {}
        self._by_folder: dict[Path, dict[str, list[Path]]] = {}
        self._scanned: set[str] = set()
        self._listing = cache(_listing)

    def own_files(self, image: Path) -> list[Path]:
        """Return the files that label this photo alone."""
        return self._matches(image.parent).get(image.name, [])

    def sources(self, image: Path) -> list[Path]:
        return self.own_files(image) + [
            x.path for x in self.collections.values() if image in x.entries
        ]

    def label_places(self, folder: Path) -> list[Path]:
        """Return the folders in which the labels of the photos in ``folder`` usually lie."""
        holders = [x for x in (folder, *folder.parents) if x.name.lower() in IMAGE_FOLDERS]
        mirrors = [
            x / folder.relative_to(holder)
            for holder in holders[:1]
            for x in self._label_folders(holder.parent)
        ]
        return [*mirrors, *self._label_folders(folder), folder]

    def add_collection(self, path: Path) -> LabelCollection:
        if path not in self.collections:
            collection = _open_collection(path, self.encoding)
            if not collection:
                raise DataError([f"{path}: not COCO json, CVAT xml or Label Studio json"])
            self.collections[path] = collection
        return self.collections[path]

    def scan(self, root: Path) -> None:
        """Look at every file below ``root`` that no photo has claimed."""
        listings = [(Path(x), names) for x, names in walk(root) if x not in self._scanned]
        self._scanned.update(str(folder) for folder, _ in listings)
        for folder, _ in listings:
            self._matches(folder)
        claimed = {
            str(x) for own in self._by_folder.values() for files in own.values() for x in files
        }
        for folder, names in listings:
            for path in (folder / name for name in select(names, LABEL_SUFFIXES)):
                if str(path) not in claimed and path not in self.collections:
                    self._identify(path)

    def _identify(self, path: Path) -> None:
        with path.open("rb") as file:
            if _LABEL_TEXT.search(file.read(4096)):
                self.strays.append(path)
                return
        try:
            if path.suffix.lower() != ".txt" and (
                collection := _open_collection(path, self.encoding)
            ):
                self.collections[path] = collection
        except DataError as error:
            self.unreadable += error.faults

    def _label_folders(self, parent: Path) -> list[Path]:
        if parent not in self.neighbours:
            self.neighbours[parent] = label_folders(parent)
        return self.neighbours[parent]

    def _matches(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._by_folder:
            found = self._by_folder[folder] = {}
            if photos := select(self._listing(folder), PICTURE_SUFFIXES):
                for place in self.label_places(folder):
                    self._match(folder, photos, place, found)
                if not found:
                    self._match_beside(folder, photos, found)
        return self._by_folder[folder]

    def _match_beside(self, folder: Path, photos: list[str], found: dict[str, list[Path]]) -> None:
        """A folder of any name, such as `photos`, may have its labels in a `labels` beside it."""
        for shared in self._label_folders(folder.parent):
            self._match(folder, photos, shared / folder.name, found)
            direct: dict[str, list[Path]] = {}
            self._match(folder, photos, shared, direct)
            rivals = (
                [x for x in folder.parent.iterdir() if x.is_dir() and x != folder] if direct else []
            )
            for rival in rivals:
                stems = {_stem(name) for name in select(self._listing(rival), PICTURE_SUFFIXES)}
                for name in [name for name in direct if _stem(name) in stems]:
                    file = direct.pop(name)[0]
                    if rival.name.lower() not in IMAGE_FOLDERS:
                        self.faults[folder / name] = (
                            f"{file}: may belong to {folder / name} or to its namesake in {rival}; "
                            "put each label file beside its photo"
                        )
            for name, files in direct.items():
                found.setdefault(name, []).extend(files)

    def _match(
        self, folder: Path, photos: list[str], place: Path, found: dict[str, list[Path]]
    ) -> None:
        """Give each label file in ``place`` to its photo: by its exact name, or else loosely."""
        names = sorted(select(self._listing(place), LABEL_SUFFIXES), key=_suffix_rank)
        if not names:
            return
        whole_names = set(map(_stem, names)).intersection(photos)  # As in a.png.txt beside a.txt.
        exact = _index(photos, whole_names, str)
        loose = cache(lambda: _index(photos, whole_names, loose_name))
        for name in names:
            owners = exact.get(_stem(name)) or loose().get(loose_name(_stem(name)), [])
            if is_class_list(name):
                continue
            for owner in owners:
                found.setdefault(owner, []).append(place / name)
                if len(owners) > 1:
                    self.faults[folder / owner] = (
                        f"{place / name}: may belong to {' or '.join(owners)}; rename one of the "
                        "photos"
                    )


def label_folders(parent: Path) -> list[Path]:
    with os.scandir(parent) as entries:
        names = [x.name for x in entries if x.name.lower() in LABEL_FOLDERS and x.is_dir()]
    return [parent / x for x in sorted(names, key=lambda name: LABEL_FOLDERS.index(name.lower()))]


def _open_collection(path: Path, encoding: str | None) -> LabelCollection | None:
    if path.suffix.lower() == ".xml":
        root, lines = read_xml(path, encoding)
        return CvatFile(path, root, lines) if root.tag == "annotations" else None
    content = read_json(path, encoding)
    if is_coco(content):
        return CocoFile(path, content)
    return LabelStudioFile(path, content) if is_label_studio(content) else None


def _listing(folder: Path) -> list[str]:
    return sorted(x for x in os.listdir(folder) if x[0] != ".") if folder.is_dir() else []  # noqa: PTH208


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _suffix_rank(name: str) -> int:
    return LABEL_SUFFIXES.index(name[name.rindex(".") :].lower())


def _index(
    photos: list[str], whole_names: set[str], key: Callable[[str], str]
) -> dict[str, list[str]]:
    index = defaultdict(list)
    for name in photos:
        index[key(name)].append(name)
        if name not in whole_names:
            index[key(_stem(name))].append(name)
    return index
