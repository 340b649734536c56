"""What the parsers return, and the checks that they share."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

# Labelling tools let a box stick out a little. Beyond this, the numbers mean something else.
OVERHANG = 0.1


class Box(NamedTuple):
    """Corners in fractions of the upright image. A region ignored for all classes has no name."""

    name: str | None
    x1: float
    y1: float
    x2: float
    y2: float
    ignored: bool = False


class Labels(NamedTuple):
    """An image's boxes, and the classes that its format declares, in order.

    ``classes`` is None where the names are bare ids, because nothing says what they mean.
    """

    boxes: Sequence[Box]
    classes: tuple[str, ...] | None = ()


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


def pixel_box(
    name: str | None, xyxy: Sequence[float], frame_wh: Sequence[float], ignored: bool = False
) -> Box:
    (x1, y1, x2, y2), (width, height) = xyxy, frame_wh
    if x2 < x1 or y2 < y1:
        raise ValueError("the box has a negative width or height")
    if min(x2 - x1, y2 - y1) > 0 and max(xyxy) <= 1 and any(value % 1 for value in xyxy):
        raise ValueError("the box is in fractions of the image, but this format takes pixels")
    box = Box(name, x1 / width, y1 / height, x2 / width, y2 / height, ignored)
    middle = ((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2)
    if min(middle) < -OVERHANG or max(middle) > 1 + OVERHANG:
        raise ValueError(f"the box lies outside the image of {width:g}x{height:g} pixels")
    return box


def labelled_frame(width: object, height: object, size_wh: tuple[int, int]) -> Sequence[float]:
    """The size that the labels were drawn on. The photo may have been resized since."""
    stated = (number(width or 0), number(height or 0))
    if min(stated) <= 0:
        return size_wh
    if not math.isclose(stated[0] / stated[1], size_wh[0] / size_wh[1], rel_tol=0.01):
        raise ValueError(
            f"the labels are for {stated[0]:g}x{stated[1]:g} pixels, but the photo, turned "
            f"upright by its EXIF tag, has {size_wh[0]}x{size_wh[1]}"
        )
    return stated
