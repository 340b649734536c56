"""What the parsers return, and the checks that they share."""

import cmath
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from teabud_mm.annotations.text import parse_each
from teabud_mm.errors import DataError
from teabud_mm.instances import Instances

# Labelling tools let a box stick out a little. Beyond this, the numbers mean something else.
OVERHANG = 0.1
UNNAMED = ""  # The class of an object to which its file gives none.
HIDDEN, VISIBLE = 1, 2

Points = dict[str, tuple[float, float, int]]  # For each name: x, y and visibility.
Size = tuple[int, int]


class Box(NamedTuple):
    """One entry of a label file, in fractions of the upright image.

    A region that is ignored for all classes has the name None.
    """

    name: str | None
    xyxy: tuple[float, ...]
    ignored: bool = False
    points: Points | None = None


class Labels(NamedTuple):
    """One photo's labels from one file, in fractions of the upright image.

    Attributes:
        boxes: Their ``class_id`` counts in ``names``, and their keypoints in ``point_names``.
        ignored: Which of the boxes are no objects.
        classes: The classes that the file or its class list declares, in order. It is None where
            the names are bare ids, because nothing says what they mean.
        ordered_points: Whether the format declares the order of ``point_names``.
    """

    boxes: Instances
    ignored: np.ndarray
    names: tuple[str | None, ...]
    point_names: tuple[str, ...]
    classes: tuple[str, ...] | None
    ordered_points: bool


def collect(
    boxes: Sequence[Box], classes: tuple[str, ...] | None = (), point_names: Sequence[str] = ()
) -> Labels:
    """Turn a file's entries into one record."""
    names: dict[str | None, int] = {}
    class_id = np.array([names.setdefault(box.name, len(names)) for box in boxes], np.int64)
    order = tuple(
        dict.fromkeys([*point_names, *sorted({x for box in boxes for x in box.points or ()})])
    )
    keypoints = None
    if order:
        rows = [[(box.points or {}).get(name, (0, 0, 0)) for name in order] for box in boxes]
        keypoints = np.array(rows, float).reshape(len(boxes), len(order), 3)
    xyxy = np.array([box.xyxy for box in boxes], float).reshape(-1, 4)
    ignored = np.array([box.ignored for box in boxes], bool)
    return Labels(
        Instances(xyxy, class_id, keypoints=keypoints),
        ignored,
        tuple(names),
        order,
        classes,
        bool(point_names),
    )


def number(field: object) -> float:
    try:
        value = float(field if isinstance(field, float) else str(field))
    except ValueError:
        if re.fullmatch(r"\s*-?\d+,\d+\s*", str(field)):
            raise ValueError(f"{field} has a decimal comma; write a point") from None
        raise ValueError(f"{str(field)[:40]!r} is not a number") from None
    if not math.isfinite(value):
        raise ValueError(f"{field} is not a finite number")
    return value


def hull(xy: Sequence[float]) -> tuple[float, float, float, float]:
    """Return the box around x1, y1, x2, y2, ... It also puts reversed corners in order."""
    if len(xy) < 4 or len(xy) % 2:
        raise ValueError("a shape needs two or more points, each with x and y")
    return min(xy[::2]), min(xy[1::2]), max(xy[::2]), max(xy[1::2])


def turned_corners(
    xyxy: Sequence[float], degrees: float, about: complex | None = None
) -> list[float]:
    """Return the corners of a box that is turned clockwise, by default about its centre."""
    x1, y1, x2, y2 = xyxy
    about = complex(x1 + x2, y1 + y2) / 2 if about is None else about
    turn = cmath.rect(1, math.radians(degrees))
    corners = (about + (complex(x, y) - about) * turn for x in (x1, x2) for y in (y1, y2))
    return [value for corner in corners for value in (corner.real, corner.imag)]


def ellipse_corners(
    x: float, y: float, radius_x: float, radius_y: float, degrees: float
) -> list[float]:
    """Return two corners of the box around a turned ellipse."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    half_x, half_y = (
        math.hypot(radius_x * cos, radius_y * sin),
        math.hypot(radius_x * sin, radius_y * cos),
    )
    return [x - half_x, y - half_y, x + half_x, y + half_y]


def pixel_box(
    name: str | None, xy: Sequence[float], frame_wh: Sequence[float], ignored: bool = False
) -> Box:
    """Return the box around the points x1, y1, x2, y2, ... of a picture of ``frame_wh`` pixels."""
    (x1, y1, x2, y2), (width, height) = hull(xy), frame_wh
    if min(x2 - x1, y2 - y1) > 0 and max(xy) <= 1 and any(value % 1 for value in xy):
        raise ValueError("the box is in fractions of the image, but this format takes pixels")
    _check_inside((x1 + x2) / 2, (y1 + y2) / 2, frame_wh, "box")
    return Box(name, (x1 / width, y1 / height, x2 / width, y2 / height), ignored)


def pixel_point(
    x: float, y: float, visibility: int, frame_wh: Sequence[float]
) -> tuple[float, float, int]:
    _check_inside(x, y, frame_wh, "point")
    return x / frame_wh[0], y / frame_wh[1], visibility


def _check_inside(x: float, y: float, frame_wh: Sequence[float], what: str) -> None:
    width, height = frame_wh
    if max(abs(x / width - 0.5), abs(y / height - 0.5)) > 0.5 + OVERHANG:
        raise ValueError(f"the {what} lies outside the image of {width:g}x{height:g} pixels")


def labelled_frame(
    path: Path, place: object, width: object, height: object, size_wh: Size
) -> Sequence[float]:
    """Return the size that the labels were drawn on. The photo may have been resized since."""

    def check(_: None) -> Sequence[float]:
        stated = (number(width or 0), number(height or 0))
        if min(stated) <= 0:
            return size_wh
        if not math.isclose(stated[0] / stated[1], size_wh[0] / size_wh[1], rel_tol=0.01):
            raise ValueError(
                f"the labels are for {stated[0]:g}x{stated[1]:g} pixels, but the photo, turned "
                f"upright by its EXIF tag, has {size_wh[0]}x{size_wh[1]}"
            )
        return stated

    return parse_each(path, [(place, None)], check)[0]


def typed(content: object, kind: Any, path: Path) -> Any:
    """Check a json file's content against the structure ``kind``."""
    try:
        return msgspec.convert(content, kind, strict=False)
    except msgspec.ValidationError as error:
        raise DataError([f"{path}: {error}"]) from error
