"""Objects from the loose shapes of a drawing tool, in which a point is a shape of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from teabud_mm.annotations.formats.labels import OVERHANG, UNNAMED, Box, Points, hull
from teabud_mm.annotations.text import parse_each

WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)


class Shape(NamedTuple):
    """A box or some points. Shapes of one ``group`` belong to one object.

    Attributes:
        name: The class of an object that has only these points.
    """

    group: object
    box: Box | None = None
    points: Points | None = None
    name: str = UNNAMED


def assemble(shapes: Sequence[Shape], path: Path, place: object) -> list[Box]:
    """Join the pieces of each object, and give every point to its object.

    A point belongs to the box of its group, or else to the only box that holds it. Points
    without any box are an object of their own.
    """
    return parse_each(path, [(place, shapes)], _assemble)[0]


def _assemble(shapes: Sequence[Shape]) -> list[Box]:
    boxes: dict[tuple, Box] = {}  # By group, class, and the number of a shape that has no group.
    for index, (group, box, _, _) in enumerate(shapes):
        if box:
            key = (group, box.name, index if group is None else None)
            boxes[key] = box._replace(xyxy=hull(box.xyxy + boxes.get(key, box).xyxy), points={})

    drawn, loose = dict(boxes), set()
    for index, shape in enumerate(shapes):
        if not shape.points:
            continue
        owners = [key for key in drawn if shape.group is not None and key[0] == shape.group]
        if len(owners) != 1 and (owners or shape.group is None) and drawn:
            owners = [key for key in owners or drawn if _holds(drawn[key], shape.points)]
            if len(owners) != 1:
                raise ValueError(
                    f"the point {min(shape.points)!r} lies in {len(owners)} boxes; give it the "
                    "group of its object's box"
                )
        key = (
            owners[0]
            if owners
            else (shape.group, shape.name, index if shape.name and shape.group is None else None)
        )
        if not owners:
            loose.add(key)
        own = boxes.setdefault(key, Box(shape.name, WHOLE_PICTURE, points={})).points
        assert own is not None
        if twice := own.keys() & shape.points.keys():
            raise ValueError(
                f"one object has two points {min(twice)!r}; give each object a box or a group"
            )
        own.update(shape.points)

    # A picture that has nothing but one set of ungrouped points is a crop of that object.
    for key in loose - {(None, UNNAMED, None)}:
        xy = [value for point in (boxes[key].points or {}).values() for value in point[:2]]
        x1, y1, x2, y2 = hull(xy * 2)
        if x1 == x2 or y1 == y2:
            raise ValueError("an object's points span no area; draw a box around it, in its group")
        boxes[key] = boxes[key]._replace(xyxy=(x1, y1, x2, y2))
    return list(boxes.values())


def _holds(box: Box, points: Points) -> bool:
    """A point on a shoot's tip may lie just outside the box that was drawn around it."""
    x1, y1, x2, y2 = box.xyxy
    margin_x, margin_y = OVERHANG * (x2 - x1), OVERHANG * (y2 - y1)
    return all(
        x1 - margin_x <= x <= x2 + margin_x and y1 - margin_y <= y <= y2 + margin_y
        for x, y, _ in points.values()
    )
