"""From each photo's label file, in whichever format, to its record."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from teabud_mm.annotations.formats.boxes import Box, Labels
from teabud_mm.annotations.formats.visdrone import is_visdrone, parse_visdrone
from teabud_mm.annotations.formats.voc import parse_voc
from teabud_mm.annotations.formats.yolo import parse_yolo
from teabud_mm.annotations.layout import Layout
from teabud_mm.annotations.records import ANY_CLASS, LabelledImage
from teabud_mm.annotations.text import read_text
from teabud_mm.errors import DataError, UserError
from teabud_mm.images.decoding import read_size
from teabud_mm.instances import Instances

MERGED_CLASS = "object"


@dataclass(frozen=True)
class Parsed:
    """``dropped`` counts each image's empty and repeated boxes. Images with faults are absent."""

    classes: tuple[str, ...]
    images: list[LabelledImage]
    dropped: list[int]
    faults: list[str]


@dataclass(frozen=True)
class Request:
    """What to parse.

    Attributes:
        sources: Each photo's label file.
        id_names: For each folder of label files, what YOLO's ids mean there.
        classes: A model's classes, to which the data's are matched by name.
    """

    layout: Layout
    sources: dict[Path, Path | None]
    id_names: dict[Path, tuple[str, ...] | None]
    classes: tuple[str, ...]
    single_class: bool


def parse_all(request: Request) -> Parsed:
    faults: list[str] = []
    read = []
    for file in dict.fromkeys(request.layout.coco.values()):
        try:
            file.check()
        except DataError as error:
            return Parsed((), [], [], error.faults)
    declared: dict[tuple[str, ...] | None, Path] = {}
    used: dict[str, Path] = {}
    index: dict[str | None, int] = {None: 0}
    for image, source in request.sources.items():
        found = len(faults)
        try:
            size_wh = read_size(image)
        except DataError as error:
            faults += error.faults
            size_wh = None
        try:
            labels = _read_labels(request, image, source, size_wh)
        except DataError as error:
            faults += error.faults
        if size_wh and len(faults) == found:
            if source and labels.boxes:
                declared.setdefault(labels.classes, source)
                used.update((x.name, source) for x in labels.boxes if x.name and x.name not in used)
            rows = [(index.setdefault(box.name, len(index)), *box[1:]) for box in labels.boxes]
            read.append((image, size_wh, np.array(rows).reshape(-1, len(Box._fields))))

    names = _data_classes(request.layout.names, declared, used, faults)
    classes, ids = _match_classes(names, list(used), request.classes, request.single_class)
    new_ids = np.array([ANY_CLASS if name is None else ids[name] for name in index])
    images = [_record(image, size_wh, rows, new_ids) for image, size_wh, rows in read]
    dropped = [
        len(rows) - len(image.objects) - len(image.ignored)
        for image, (_, _, rows) in zip(images, read, strict=True)
    ]
    return Parsed(classes, images, dropped, faults)


def _read_labels(
    request: Request, image: Path, source: Path | None, size_wh: tuple[int, int] | None
) -> Labels:
    """Without the photo's size, only a YOLO file can still be checked."""
    if source is None:
        return Labels([])
    if image in request.layout.coco:
        return request.layout.coco[image].labels(image, size_wh) if size_wh else Labels([])
    text = read_text(source)
    is_xml = source.suffix.lower() == ".xml"
    if not is_xml and not is_visdrone(text):
        return parse_yolo(source, text, request.id_names[source.parent])
    parse = parse_voc if is_xml else parse_visdrone
    return parse(source, text, size_wh) if size_wh else Labels([])


def _data_classes(
    given: tuple[str, ...] | None,
    declared: dict[tuple[str, ...] | None, Path],
    used: dict[str, Path],
    faults: list[str],
) -> tuple[str, ...]:
    """The yaml's names; else the declared ones in order, and then the others alphabetically."""
    if None in declared and len(declared) == 1:
        return tuple(map(str, range(max(map(int, used)) + 1)))
    if None in declared:
        faults.append(
            f"{declared[None]}: has bare class ids, while other label files have names; "
            "put a classes.txt beside it"
        )
    lists = [given] if given else [names for names in declared if names]
    faults += [
        f"{source}: the class {name!r} is not among the `names` {list(given)}"
        for name, source in used.items()
        if given and name not in given
    ]
    return tuple(dict.fromkeys(chain(*lists, sorted(used))))


def _match_classes(
    names: tuple[str, ...], used: Sequence[str], classes: tuple[str, ...], single_class: bool
) -> tuple[tuple[str, ...], dict[str, int]]:
    """Return the final classes, and the index in them of each of the data's names."""
    if single_class:
        if len(classes) > 1:
            raise UserError(f"--single-class does not suit a model of {len(classes)} classes")
        return classes or (names if len(names) == 1 else (MERGED_CLASS,)), dict.fromkeys(names, 0)
    ids = {name: position for position, name in enumerate(classes or names)}
    unknown = [name for name in used if name not in ids]
    if unknown:
        raise UserError(
            f"the data labels {unknown}, but the model's classes are {list(ids)}"
            + (". Pass --single-class to count every label as that class" * (len(ids) == 1))
        )
    return tuple(ids), ids


def _record(
    path: Path, size_wh: tuple[int, int], rows: np.ndarray, new_ids: np.ndarray
) -> LabelledImage:
    class_id = new_ids[rows[:, 0].astype(np.int64)]
    xyxy = (rows[:, 1:5].clip(0, 1) * (size_wh * 2)).astype(np.float32)
    unique = np.unique(np.column_stack([xyxy, class_id, rows[:, 5]]), axis=0, return_index=True)[1]
    unique = np.sort(unique[(xyxy[unique, 2:] > xyxy[unique, :2]).all(1)])
    boxes, ignored = Instances(xyxy, class_id)[unique], rows[unique, 5] > 0
    return LabelledImage(path, size_wh, boxes[~ignored], boxes[ignored])
