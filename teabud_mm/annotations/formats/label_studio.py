"""Label Studio's JSON export: one file for all photos, in percent of each."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import msgspec

from teabud_mm.annotations.formats.collection import LabelCollection
from teabud_mm.annotations.formats.labels import (
    UNNAMED,
    VISIBLE,
    Labels,
    Size,
    collect,
    ellipse_corners,
    labelled_frame,
    number,
    pixel_box,
    pixel_point,
    turned_corners,
    typed,
)
from teabud_mm.annotations.formats.shapes import Shape, assemble
from teabud_mm.annotations.text import clean_name, parse_each
from teabud_mm.errors import DataError
from teabud_mm.images.finding import PICTURE_SUFFIXES

# Other results, such as choices and relations, draw nothing.
DRAWN = ("rectangle", "polygon", "ellipse", "keypoint", "brush", "bitmask", "vector")


class _Region(msgspec.Struct):
    type: str
    id: str | None = None
    value: dict = {}
    parent: str | None = msgspec.field(default=None, name="parentID")
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(msgspec.Struct):
    result: list[_Region]
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(msgspec.Struct):
    data: dict
    id: int | str | None = None
    annotations: list[_Annotation] = []


def is_label_studio(content: object) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and {"data", "annotations"} <= first.keys()


class LabelStudioFile(LabelCollection):
    format = "labelstudio"

    def __init__(self, path: Path, content: list) -> None:
        tasks = typed(content, list[_Task], path)
        super().__init__(path, ((f" task {task.id}", _photo_name(task), task) for task in tasks))

    def labels(self, image: Path, size_wh: Size) -> Labels | None:
        task = self.entries[image]
        place, done = f" task {task.id}", [x for x in task.annotations if not x.was_cancelled]
        done = [x for x in done if x.ground_truth] or done
        if len(done) > 1:
            cure = "keep one, or mark one as the ground truth"
            raise DataError([f"{self.path}:{place}: it has {len(done)} annotations; {cure}"])
        if not done:
            return None
        # With a separate <Labels> tag, a region comes twice: first its shape, and then its label.
        names = {x.id: x.value.get("labels") for x in done[0].result if x.type == "labels"}
        shapes = []
        for region in done[0].result:
            if region.type.removesuffix("labels") in DRAWN:
                frame = labelled_frame(
                    self.path, place, region.original_width, region.original_height, size_wh
                )
                parse = partial(
                    _parse,
                    frame=frame,
                    labels=region.value.get(region.type) or names.get(region.id),
                )
                shapes += parse_each(self.path, [(place, region)], parse)
        return collect(assemble(shapes, self.path, place))


def _photo_name(task: _Task) -> str:
    """A photo is an upload, a URL, or a local file in the query of `/data/local-files/?d=`."""
    for value in task.data.values():
        with suppress(ValueError):
            url = urlsplit(str(value))
            name = parse_qs(url.query).get("d", [url.path])[0]
            if name.lower().endswith(PICTURE_SUFFIXES):
                return name
    return str(task.data)


def _parse(region: _Region, frame: Sequence[float], labels: object) -> Shape:
    def pixels(x_key: str, y_key: str) -> tuple[float, float]:
        return number(value.get(x_key)) * frame[0] / 100, number(value.get(y_key)) * frame[1] / 100

    kind, value = region.type.removesuffix("labels"), region.value
    if labels and (not isinstance(labels, list) or len(labels) > 1):
        raise ValueError(f"a region must have one label, not {labels}")
    name = clean_name(str(labels[0])) if isinstance(labels, list) and labels else UNNAMED
    rotation = number(value.get("rotation") or 0)
    if kind == "keypoint":
        return Shape(
            region.parent, points={name or "0": pixel_point(*pixels("x", "y"), VISIBLE, frame)}
        )
    if kind == "rectangle":  # It turns about its first corner.
        (x, y), (width, height) = pixels("x", "y"), pixels("width", "height")
        xy = turned_corners((x, y, x + width, y + height), rotation, complex(x, y))
    elif kind == "ellipse":
        xy = ellipse_corners(*pixels("x", "y"), *pixels("radiusX", "radiusY"), rotation)
    elif kind == "polygon":
        corners = msgspec.convert(value.get("points"), list[tuple[float, float]])
        xy = [
            part * side / 100
            for corner in corners
            for part, side in zip(corner, frame, strict=True)
        ]
    else:
        raise ValueError(f"a {kind} region cannot be read; draw rectangles or polygons")
    return Shape(region.id, pixel_box(name, xy, frame))
