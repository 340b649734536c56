"""YOLO txt: a line for each object, with a box, a box and keypoints, or a polygon."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from teabud_mm.annotations.formats.labels import (
    HIDDEN,
    OVERHANG,
    VISIBLE,
    Box,
    Labels,
    Points,
    collect,
    hull,
    number,
)
from teabud_mm.annotations.text import parse_lines
from teabud_mm.instances import Instances

MAX_CLASSES = 10_000
TASKS = ("detect", "segment", "obb", "pose")
EXTRA_COLUMNS = (
    "For keypoints, give `kpt_shape` in data.yaml. If a confidence and a track id follow the box, "
    "write `task: detect` there, and for polygons `task: segment`"
)


class Scheme(NamedTuple):
    """What the numbers in a folder of YOLO files mean, as a class list or a data.yaml says.

    Attributes:
        names: The class names, or None if nothing gives them.
        point_names: The keypoints that follow each box.
        point_size: 2 for x and y, or 3 with the visibility.
        task: One of ``TASKS``, or None to take rows of six values or more for polygons.
    """

    names: tuple[str, ...] | None = None
    point_names: tuple[str, ...] = ()
    point_size: int = 3
    task: str | None = None


class YoloParser:
    """Parses the files of one dataset, and notes whether its polygons are really polygons."""

    def __init__(self) -> None:
        self._polygons = 0
        self._doubtful: list[Path] = []

    def parse(self, path: Path, text: str, scheme: Scheme) -> Labels:
        boxes = parse_lines(path, text, lambda line: self._parse_line(path, line, scheme))
        return collect(boxes, scheme.names, scheme.point_names)

    def faults(self) -> list[str]:
        """One polygon may look like a box with more columns by chance, but most of them cannot."""
        if 2 * len(self._doubtful) <= self._polygons:
            return []
        return [
            f"{self._doubtful[0]}: its rows may be polygons, or boxes with more columns. "
            f"{EXTRA_COLUMNS}"
        ]

    def _parse_line(self, path: Path, line: str, scheme: Scheme) -> Box:
        fields = line.replace(", ", " ").split()
        if len(fields) == 1 and ("," in line or ";" in line):
            raise ValueError("values must be separated by spaces, not commas or ';'")
        class_id, *values = map(number, fields)
        name = _class_name(class_id, scheme.names)
        pose = 4 + len(scheme.point_names) * scheme.point_size
        # After a box and its points, `predict` tools add a confidence, a track id, or both.
        if len(values) == 4 or 0 <= len(values) - pose <= (
            2 if scheme.point_names or scheme.task == "detect" else 1
        ):
            return _box_row(name, values, scheme)
        if scheme.point_names:
            raise ValueError(f"{len(fields)} value(s), but `kpt_shape` asks for {1 + pose}")
        if len(values) < 6 or len(values) % 2 or scheme.task == "detect":
            raise ValueError(
                f"{len(fields)} value(s), but a box is 'class cx cy w h' and a polygon is "
                "'class x1 y1 x2 y2 x3 y3 ...'" + f". {EXTRA_COLUMNS}" * (len(values) > 6)
            )
        if scheme.task is None:
            self._polygons += 1
            if _may_be_a_box(values):
                self._doubtful.append(path)
                if max(values) > 1 + OVERHANG:
                    raise ValueError(f"this is no polygon. {EXTRA_COLUMNS}")
        _check_fractions(values)
        return Box(name, hull(values))


def format_yolo(objects: Instances, size_wh: Sequence[int]) -> str:
    """Write boxes, and keypoints with their visibility if there are any."""
    scaled = objects.xyxy.astype(float) / np.tile(size_wh, 2)
    columns = [(scaled[:, :2] + scaled[:, 2:]) / 2, scaled[:, 2:] - scaled[:, :2]]
    if objects.keypoints is not None:
        points = objects.keypoints / (*size_wh, 1) * (objects.keypoints[..., 2:] > 0)
        columns.append(points.reshape(len(objects), 3 * points.shape[1]))
    rows = zip(objects.class_id.tolist(), np.hstack(columns).tolist(), strict=True)
    return "".join(f"{index} {' '.join(f'{x:.6f}' for x in row)}\n" for index, row in rows)


def _class_name(class_id: float, names: tuple[str, ...] | None) -> str:
    if not class_id.is_integer() or class_id < 0:
        raise ValueError(f"the class id {class_id:g} is not a whole number from 0 up")
    limit = len(names) if names else MAX_CLASSES
    if class_id >= limit:
        raise ValueError(
            f"the class id {class_id:g} is out of range: ids run from 0 to {limit - 1}"
        )
    return names[int(class_id)] if names else str(int(class_id))


def _box_row(name: str, values: list[float], scheme: Scheme) -> Box:
    # A box that was drawn from right to left has a negative width in some tools.
    x, y, width, height = values[0], values[1], abs(values[2]), abs(values[3])
    _check_fractions((x, y, width, height))
    xyxy = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    if len(values) == 4:
        return Box(name, xyxy)
    if not scheme.point_names and max(abs(side - 0.5) for side in xyxy) > 0.5 + OVERHANG:
        raise ValueError("the box lies outside the image; a confidence or an id must come after it")
    points: Points = {}
    for index, point_name in enumerate(scheme.point_names):
        start = 4 + index * scheme.point_size
        x, y, visibility = (*values[start : start + scheme.point_size], VISIBLE)[:3]
        if not 0 <= visibility <= VISIBLE:
            raise ValueError(f"the visibility {visibility:g} is not 0, 1 or 2; check `kpt_shape`")
        # Without a visibility, a point that is not labelled lies at 0, 0 or at -1, -1.
        if visibility and (scheme.point_size == 3 or max(x, y) > 0):
            _check_fractions((x, y))
            # A model writes its confidence there.
            points[point_name] = (
                x,
                y,
                HIDDEN if visibility == HIDDEN or visibility < 0.5 else VISIBLE,
            )
    return Box(name, xyxy, points=points)


def _check_fractions(values: Sequence[float]) -> None:
    if min(values) < -OVERHANG or max(values) > 1 + OVERHANG:
        raise ValueError(
            f"the coordinate {max(values, key=lambda value: abs(value - 0.5)):g} is outside 0 to 1;"
            " YOLO labels are fractions of the image's size, not pixels"
        )


def _may_be_a_box(values: list[float]) -> bool:
    """Say whether a row also makes sense as a box with more columns."""
    x, y, width, height, *rest = values
    if max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.5 + OVERHANG:
        return False
    if (len(rest) == 2 and rest[1].is_integer()) or (
        len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}
    ):
        return True

    def near(point_x: float, point_y: float) -> bool:
        return abs(point_x - x) <= 0.75 * width and abs(point_y - y) <= 0.75 * height

    # A polygon's second corner lies near its first, but a box's size says nothing of its place.
    points = zip(rest[::2], rest[1::2], strict=True)
    return not near(width, height) and all(near(*point) or max(point) <= 0 for point in points)
