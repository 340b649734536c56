"""The json of LabelMe and X-AnyLabeling: one file for each photo, in pixels."""

import math
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from teabud_mm.annotations.formats.labels import (
    HIDDEN,
    VISIBLE,
    Labels,
    Size,
    collect,
    ellipse_corners,
    labelled_frame,
    number,
    pixel_box,
    pixel_point,
    typed,
)
from teabud_mm.annotations.formats.shapes import Shape, assemble
from teabud_mm.annotations.records import ANY_CLASS, LabelledImage
from teabud_mm.annotations.text import clean_name, parse_each, read_json

IGNORE_LABEL = "__ignore__"
OUTLINES = ("rectangle", "polygon", "rotation", "oriented_rectangle", "quadrilateral", "mask")


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_width: float | None = None
    image_height: float | None = None


def parse_labelme(path: Path, encoding: str | None, size_wh: Size) -> Labels | None:
    """Return None for a json of another kind, such as a camera's notes on the photo."""
    content = read_json(path, encoding)
    if not isinstance(content, dict) or "shapes" not in content:
        return None
    file = typed(content, _File, path)
    frame = labelled_frame(path, 1, file.image_width, file.image_height, size_wh)

    def parse(shape: _Shape) -> Shape:
        name, kind = clean_name(shape.label), shape.shape_type or "polygon"
        xy = [number(value) for point in shape.points for value in point]
        if not name:
            raise ValueError("it has no label")
        if kind == "point" and len(xy) == 2:
            point = pixel_point(xy[0], xy[1], HIDDEN if shape.difficult else VISIBLE, frame)
            return Shape(shape.group_id, points={name: point})
        if kind == "circle" and len(xy) == 4:
            radius = math.dist(xy[:2], xy[2:])
            xy = ellipse_corners(xy[0], xy[1], radius, radius, 0)
        elif kind not in OUTLINES:
            raise ValueError(
                f"a {kind} of {len(shape.points)} points is neither an outline nor one point"
            )
        region = name == IGNORE_LABEL
        return Shape(
            shape.group_id,
            pixel_box(None if region else name, xy, frame, region or bool(shape.difficult)),
        )

    entries = ((f" shape {index}", shape) for index, shape in enumerate(file.shapes, 1))
    return collect(assemble(parse_each(path, entries, parse), path, 1))


def format_labelme(
    image: LabelledImage, classes: Sequence[str], point_names: Sequence[str] = ()
) -> dict:
    """Return the content of the json that lies beside ``image``."""
    shapes = []

    def add(label: str, kind: str, xy: Sequence[float], group: int | None, difficult: bool) -> None:
        points = np.round(xy, 2).reshape(-1, 2).tolist()
        shape = dict(label=label, points=points, group_id=group, shape_type=kind, flags={})
        shapes.append(shape | (dict(difficult=True) if difficult else {}))

    for boxes in (image.objects, image.ignored):
        for row, (xyxy, class_id) in enumerate(
            zip(boxes.xyxy.tolist(), boxes.class_id, strict=True)
        ):
            points = [] if boxes.keypoints is None else boxes.keypoints[row].tolist()
            group = len(shapes) if any(point[2] for point in points) else None
            label = IGNORE_LABEL if class_id == ANY_CLASS else classes[class_id]
            add(label, "rectangle", xyxy, group, boxes is image.ignored)
            for name, (x, y, visibility) in zip(point_names, points, strict=False):
                if visibility:
                    add(name, "point", (x, y), group, visibility == HIDDEN)
    width, height = image.size_wh
    picture = dict(imagePath=image.name, imageData=None, imageHeight=height, imageWidth=width)
    return dict(version="5.4.1", flags={}, shapes=shapes, **picture)
