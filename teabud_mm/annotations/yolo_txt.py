"""YOLO label files: one line for each object, ``class cx cy w h`` or ``class x1 y1 x2 y2 ...``."""

import math
import os
import re
from pathlib import Path

import numpy as np

from teabud_mm.annotations.text import read_text
from teabud_mm.errors import DataError

# Labelling tools let a box stick out a little. Beyond this, the numbers mean something else.
OVERHANG = 0.1
MAX_CLASSES = 10_000


def label_folders(image_folder: Path) -> list[Path]:
    """Where the labels of a folder of images may be, in order of preference."""
    parts = image_folder.parts
    mirrors = [
        Path(*parts[:index], "Labels" if part == "Images" else "labels", *parts[index + 1 :])
        for index, part in reversed(list(enumerate(parts)))
        if part.lower() == "images"
    ]
    return [*mirrors[:1], image_folder, image_folder / "labels"]


class LabelFiles:
    """Finds each image's label file, listing every folder once."""

    def __init__(self) -> None:
        self._by_image_folder: dict[Path, dict[str, Path]] = {}

    def find(self, image: Path) -> Path | None:
        if image.parent not in self._by_image_folder:
            self._by_image_folder[image.parent] = {
                name[:-4]: folder / name
                for folder in reversed(label_folders(image.parent))
                if folder.is_dir()
                for name in os.listdir(folder)  # noqa: PTH208
                if name.lower().endswith(".txt")
            }
        return self._by_image_folder[image.parent].get(image.stem)

    def has_labels(self, image: Path) -> bool:
        label = self.find(image)
        return label is not None and bool(label.read_bytes().strip())


def read_labels(path: Path, num_classes: int) -> np.ndarray:
    """Return a row ``class, x1, y1, x2, y2`` for each line, in fractions of the image."""
    rows, faults = [], []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = [field.rstrip(",") for field in line.rstrip(", \t").split()]
        if fields:
            try:
                rows.append(_parse(fields, num_classes))
            except ValueError as error:
                faults.append(f"{path}:{number}: {error}")
    if faults:
        raise DataError(faults)
    return np.array(rows, dtype=np.float64).reshape(-1, 5)


def _parse(fields: list[str], num_classes: int) -> tuple[float, ...]:
    class_id, *values = map(_number, fields)
    if len(values) == 4:
        x, y, width, height = values
        if width < 0 or height < 0:
            raise ValueError("the box has a negative width or height")
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    else:
        raise ValueError(
            f"{len(fields)} value(s), but a box is 'class cx cy w h' and a polygon is "
            "'class x1 y1 x2 y2 x3 y3 ...'"
        )
    if not class_id.is_integer() or class_id < 0:
        raise ValueError(f"the class id {fields[0]} is not a whole number from 0 up")
    if class_id >= num_classes:
        raise ValueError(
            f"the class id {fields[0]} is out of range: ids run from 0 to {num_classes - 1}"
        )
    if min(values) < -OVERHANG or max(values) > 1 + OVERHANG:
        raise ValueError(
            f"the coordinate {max(values, key=lambda value: abs(value - 0.5)):g} is outside 0 to 1;"
            " YOLO labels are fractions of the image's size, not pixels"
        )
    return (class_id, *corners)


def _number(field: str) -> float:
    try:
        value = float(field)
    except ValueError:
        if re.fullmatch(r"-?\d+,\d+", field):
            raise ValueError(f"{field} has a decimal comma; write a point") from None
        if "," in field or ";" in field:
            raise ValueError("values must be separated by spaces, not commas or ';'") from None
        raise ValueError(f"{field[:40]!r} is not a number") from None
    if not math.isfinite(value):
        raise ValueError(f"{field} is not a finite number")
    return value
