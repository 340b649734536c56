"""VisDrone txt: ``left,top,width,height,score,category,truncation,occlusion``, in pixels."""

import re
from contextlib import suppress
from pathlib import Path

from teabud_mm.annotations.formats.labels import OVERHANG, Box, Labels, collect, number, pixel_box
from teabud_mm.annotations.text import parse_lines

CLASSES = (
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
)
IGNORED_REGION, OTHERS = 0, 11
# A row has eight values, of which the sixth is a whole number.
_ROWS = [
    re.compile(
        rf"^[ \t]*(?:[-+.\deE]+{gap}){{5}}\d+(?:\.0*)?(?:{gap}[-+.\deE]+){{2}}[, \t]*$", re.M
    )
    for gap in (r"[ \t]*,[ \t]*", r"[ \t]+")
]


def is_visdrone(text: str) -> bool:
    """A YOLO row with one keypoint has eight values too, but they are fractions and not pixels."""
    rows = (match[0].replace(",", " ").split() for row in _ROWS for match in row.finditer(text))
    with suppress(ValueError):
        return any(float(value) > 1 + OVERHANG for row in rows for value in row[1:4])
    return True


def parse_visdrone(path: Path, text: str, size_wh: tuple[int, int]) -> Labels:
    """Rows of the category "others" are left out, as the official scorer leaves them out."""
    boxes = parse_lines(path, text, lambda line: _parse_line(line, size_wh))
    return collect([box for box in boxes if box], CLASSES)


def _parse_line(line: str, size_wh: tuple[int, int]) -> Box | None:
    fields = line.split("," if "," in line else None)
    if len(fields) != 8:
        raise ValueError(f"{len(fields)} value(s), but a VisDrone row has 8")
    left, top, width, height, score, category, _, _ = map(number, fields)
    if not category.is_integer() or not IGNORED_REGION <= category <= OTHERS:
        raise ValueError(f"the category {category:g} is out of range: VisDrone's run from 0 to 11")
    if category == OTHERS:
        return None
    name = CLASSES[int(category) - 1] if category != IGNORED_REGION else None
    corners = (left, top, left + width, top + height)
    return pixel_box(name, corners, size_wh, ignored=name is None or score == 0)
