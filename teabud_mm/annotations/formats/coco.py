"""COCO json. Faults name the entry's id, because such files are mostly one line long."""

import json
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from teabud_mm.annotations.formats.boxes import Box, Labels, labelled_frame, number, pixel_box
from teabud_mm.annotations.paths import ImageFinder
from teabud_mm.annotations.text import clean_name, parse_each, read_text
from teabud_mm.errors import DataError

TABLES = dict(images=("id", "file_name"), annotations=("image_id",), categories=("id", "name"))


class CocoFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._content = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise DataError([f"{path}:{error.lineno}: not valid json: {error.msg}"]) from error
        except (RecursionError, ValueError) as error:
            raise DataError([f"{path}: not valid json: {error}"]) from error
        self.is_coco = isinstance(self._content, dict) and all(
            isinstance(self._content.get(table), list) for table in TABLES
        )

    @cached_property
    def images(self) -> dict[Path, dict]:
        """Each photo's entry. The photos lie below the file's folder, or beside `annotations`."""
        folder = self.path.parent
        finder = ImageFinder(folder.parent if folder.name.lower() == "annotations" else folder)
        seen: dict[object, dict] = {}

        def locate(entry: dict) -> tuple[Path, dict]:
            image = finder.find(str(entry["file_name"]), hint=f"{folder.name}/{self.path.stem}")
            if any(seen.setdefault(key, entry) is not entry for key in (image, str(entry["id"]))):
                raise ValueError("another image has the same id or the same file")
            return image, entry

        entries = ((f" image {entry['id']}", entry) for entry in self._table("images"))
        return dict(parse_each(self.path, entries, locate))

    def check(self) -> None:
        """Raise the faults that belong to no single image."""
        strays = self._annotations.keys() - {str(entry["id"]) for entry in self._table("images")}
        faults = [f"{self.path}: annotations name the missing image {x}" for x in sorted(strays)]
        if len(self._names) < len(self._table("categories")):
            faults.append(f"{self.path}: two categories have the same id")
        if faults:
            raise DataError(faults)

    def has_labels(self, image: Path) -> bool:
        return str(self.images[image]["id"]) in self._annotations

    def labels(self, image: Path, size_wh: tuple[int, int]) -> Labels:
        entry = self.images[image]
        (frame,) = parse_each(
            self.path,
            [(f" image {entry['id']}", entry)],
            lambda _: labelled_frame(entry.get("width"), entry.get("height"), size_wh),
        )

        def parse(annotation: dict) -> Box:
            name = self._names.get(str(annotation.get("category_id")))
            if not name:
                raise ValueError(
                    f"there is no category {annotation.get('category_id')} with a name"
                )
            bbox = annotation.get("bbox")
            if not isinstance(bbox, list) or len(bbox) != 4:
                raise ValueError("`bbox` must be [x, y, width, height]")
            x, y, width, height = map(number, bbox)
            crowd = annotation.get("iscrowd", annotation.get("isCrowd")) in (1, "1")
            return pixel_box(name, (x, y, x + width, y + height), frame, crowd)

        own = self._annotations.get(str(entry["id"]), [])
        places = ((f" annotation {annotation.get('id')}", annotation) for annotation in own)
        return Labels(parse_each(self.path, places, parse), self._classes)

    def _table(self, table: str) -> list[dict]:
        if not self.is_coco:
            raise DataError([f"{self.path}: not COCO json, which has lists of {', '.join(TABLES)}"])
        for position, entry in enumerate(self._content[table], 1):
            if not isinstance(entry, dict) or None in map(entry.get, TABLES[table]):
                needed = " and ".join(TABLES[table])
                raise DataError([f"{self.path}: entry {position} of `{table}` needs {needed}"])
        return self._content[table]

    @cached_property
    def _annotations(self) -> dict[str, list[dict]]:
        by_image = defaultdict(list)
        for annotation in self._table("annotations"):
            by_image[str(annotation["image_id"])].append(annotation)
        return by_image

    @cached_property
    def _names(self) -> dict[str, str]:
        return {
            str(entry["id"]): clean_name(str(entry["name"])) for entry in self._table("categories")
        }

    @cached_property
    def _classes(self) -> tuple[str, ...]:
        """The categories in use. Exports often carry junk ones, or a parent of all the others."""
        used = {str(annotation.get("category_id")) for annotation in self._table("annotations")}
        return tuple(name for key, name in self._names.items() if key in used)
