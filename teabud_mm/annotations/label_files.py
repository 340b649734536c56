"""The label file and the class list that belong to each photo."""

import os
from collections import Counter
from pathlib import Path

from teabud_mm.annotations.text import clean_name, read_text
from teabud_mm.errors import DataError
from teabud_mm.images.finding import IMAGE_SUFFIXES

IMAGE_FOLDERS = ("images", "jpegimages", "image", "imgs", "img")
# VisDrone's `annotations` come first: a conversion beside them has lost the ignored regions.
LABEL_FOLDERS = ("annotations", "labels", "annotation", "label", "xmls", "xml")
LABEL_SUFFIXES = (".txt", ".xml")
CLASS_LISTS = ("classes.txt", "labels.txt")


class LabelFiles:
    """Lists every folder once. ``orphans`` are the label files met that have no photo."""

    def __init__(self) -> None:
        self._by_folder: dict[str, dict[str, Path]] = {}
        self.orphans: set[Path] = set()

    def find(self, image: Path) -> Path | None:
        folder = os.path.dirname(image)  # noqa: PTH120
        if folder not in self._by_folder:
            self._by_folder[folder] = self._match(image.parent)
        return self._by_folder[folder].get(image.stem)

    def _match(self, folder: Path) -> dict[str, Path]:
        photos = _by_stem([folder], IMAGE_SUFFIXES).keys()
        holders = [x for x in (folder, *folder.parents) if x.name.lower() in IMAGE_FOLDERS]
        mirrors = [
            sibling / folder.relative_to(holder)
            for holder in holders[:1]
            for sibling in _label_folders(holder.parent)
        ]
        siblings = _label_folders(folder.parent)
        # The second guess suits a folder of any name, such as `photos` beside `labels`.
        for places in (
            [*mirrors, *_label_folders(folder), folder],
            [*(sibling / folder.name for sibling in siblings), *siblings],
        ):
            labels = _by_stem(places, LABEL_SUFFIXES)
            if not photos.isdisjoint(labels):
                # A shared folder also holds other folders' labels; one beside the photos, notes.
                strays = (labels[stem] for stem in labels.keys() - photos)
                self.orphans.update(
                    x for x in strays if x.parent in mirrors and x.name not in CLASS_LISTS
                )
                return labels
        return {}


def _label_folders(parent: Path) -> list[Path]:
    with os.scandir(parent) as entries:
        names = [x.name for x in entries if x.name.lower() in LABEL_FOLDERS and x.is_dir()]
    return [parent / x for x in sorted(names, key=lambda name: LABEL_FOLDERS.index(name.lower()))]


def _by_stem(folders: list[Path], suffixes: tuple[str, ...]) -> dict[str, Path]:
    """An earlier suffix wins, and then an earlier folder."""
    listings = [(folder, os.listdir(folder)) for folder in folders if folder.is_dir()]  # noqa: PTH208
    return {
        name[: -len(suffix)]: folder / name
        for suffix in reversed(suffixes)
        for folder, names in reversed(listings)
        for name in names
        if name[0] != "." and name.lower().endswith(suffix)
    }


def nearest_class_list(label_folder: Path, homes: frozenset[Path]) -> tuple[str, ...] | None:
    """Look in every folder from the label files up to the dataset's own."""
    for folder in (label_folder, *label_folder.parents):
        for path in (folder / name for name in CLASS_LISTS):
            if any(map(folder.is_relative_to, homes)) and path.is_file():
                lines = read_text(path).strip().split("\n")
                return checked_names(lines, path)
    return None


def checked_names(names: list[str], path: Path) -> tuple[str, ...]:
    names = list(map(clean_name, names))
    if not names or not all(names):
        raise DataError([f"{path}: a class name is empty"])
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError([f"{path}: the class name {name!r} is given {count} times"])
    return tuple(names)
