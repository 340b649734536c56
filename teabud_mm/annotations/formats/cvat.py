"""The xml of "CVAT for images": one file for all photos, in pixels."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from teabud_mm.annotations.formats.collection import LabelCollection
from teabud_mm.annotations.formats.labels import (
    HIDDEN,
    VISIBLE,
    Labels,
    Points,
    Size,
    collect,
    ellipse_corners,
    labelled_frame,
    number,
    pixel_box,
    pixel_point,
    turned_corners,
)
from teabud_mm.annotations.formats.shapes import Shape, assemble
from teabud_mm.annotations.text import clean_name, parse_each
from teabud_mm.errors import DataError

Element = ElementTree.Element


class CvatFile(LabelCollection):
    format = "cvat"

    def __init__(self, path: Path, root: Element, lines: dict) -> None:
        if root.find("track") is not None:
            raise DataError([f'{path}: holds video tracks; export it as "CVAT for images"'])
        self._lines = lines
        used = {
            shape.get("label")
            for shape in root.findall("image/*")
            if shape.tag not in ("points", "tag")
        }
        declared = (label.findtext("name", "") for label in root.findall("meta//labels/label"))
        self._classes = tuple(clean_name(name) for name in declared if name in used)
        parts = (clean_name(x.get("label", "")) for x in root.findall("image/skeleton/points"))
        self._point_names = tuple(dict.fromkeys(parts))
        # A project keeps each subset in a folder, which the name leaves out.
        entries = (
            (lines[x], f"./{x.get('subset', '')}/{x.get('name', '')}", x)
            for x in root.findall("image")
        )
        super().__init__(path, entries)

    def labels(self, image: Path, size_wh: Size) -> Labels:
        entry = self.entries[image]
        line = self._lines[entry]
        frame = labelled_frame(self.path, line, entry.get("width"), entry.get("height"), size_wh)
        elements = ((self._lines[x], x) for x in entry if x.tag != "tag")
        shapes = parse_each(self.path, elements, lambda element: _parse(element, frame))
        return collect(assemble(shapes, self.path, line), self._classes, self._point_names)


def _parse(element: Element, frame: Sequence[float]) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [number(element.get(name)) for name in names]

    name, rotation = clean_name(element.get("label", "")), number(element.get("rotation", 0))
    group = int(number(element.get("group_id", 0))) or None
    if not name:
        raise ValueError("a shape has no label")
    if element.tag == "points":
        return Shape(group, points=_points([element], frame))
    if element.tag == "skeleton":
        return Shape(group, points=_points(element.findall("points"), frame), name=name)
    if element.tag == "box":
        xy = turned_corners(numbers("xtl", "ytl", "xbr", "ybr"), rotation)
    elif element.tag == "polygon":
        xy = _coordinates(element)
    elif element.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        xy = ellipse_corners(x, y, radius_x, radius_y, rotation)
    elif element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        xy = [left, top, left + width, top + height]
    else:
        raise ValueError(f"a {element.tag} is neither an outline nor a point")
    return Shape(group, pixel_box(name, xy, frame))


def _coordinates(element: Element) -> list[float]:
    return list(map(number, re.split("[,;]", element.get("points", ""))))


def _points(elements: Sequence[Element], frame: Sequence[float]) -> Points:
    points = {}
    for element in (x for x in elements if x.get("outside") != "1"):
        xy, name = _coordinates(element), clean_name(element.get("label", ""))
        visibility = HIDDEN if element.get("occluded") == "1" else VISIBLE
        # Several points under one label are told apart by their order.
        names = [name] if len(xy) == 2 else [f"{name} {n + 1}" for n in range(len(xy) // 2)]
        for own, x, y in zip(names, xy[::2], xy[1::2], strict=True):
            points[own] = pixel_point(x, y, visibility, frame)
    return points
