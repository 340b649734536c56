"""YOLO txt: a line for each object, ``class cx cy w h`` or ``class x1 y1 x2 y2 ...``."""

from collections.abc import Sequence
from pathlib import Path

from teabud_mm.annotations.formats.boxes import OVERHANG, Box, Labels, number
from teabud_mm.annotations.text import parse_lines
from teabud_mm.instances import Instances

MAX_CLASSES = 10_000


def parse_yolo(path: Path, text: str, names: tuple[str, ...] | None) -> Labels:
    return Labels(parse_lines(path, text, lambda line: _parse_line(line, names)), names)


def format_yolo(objects: Instances, size_wh: Sequence[int]) -> str:
    width, height = size_wh
    return "".join(
        f"{index} {(x1 + x2) / 2 / width:.6f} {(y1 + y2) / 2 / height:.6f} "
        f"{(x2 - x1) / width:.6f} {(y2 - y1) / height:.6f}\n"
        for index, (x1, y1, x2, y2) in zip(objects.class_id, objects.xyxy.tolist(), strict=True)
    )


def _parse_line(line: str, names: tuple[str, ...] | None) -> Box:
    fields = line.replace(", ", " ").split()
    if len(fields) == 1 and ("," in line or ";" in line):
        raise ValueError("values must be separated by spaces, not commas or ';'")
    class_id, *values = map(number, fields)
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
    limit = len(names) if names else MAX_CLASSES
    if class_id >= limit:
        raise ValueError(f"the class id {fields[0]} is out of range: ids run from 0 to {limit - 1}")
    if min(values) < -OVERHANG or max(values) > 1 + OVERHANG:
        raise ValueError(
            f"the coordinate {max(values, key=lambda value: abs(value - 0.5)):g} is outside 0 to 1;"
            " YOLO labels are fractions of the image's size, not pixels"
        )
    return Box(names[int(class_id)] if names else str(int(class_id)), *corners)
