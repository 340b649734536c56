"""One list of classes and one of keypoints for a whole dataset, and each photo's record in them."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from teabud_mm.annotations.formats.labels import UNNAMED, collect
from teabud_mm.annotations.formats.yolo import Scheme
from teabud_mm.annotations.parsing import Photo
from teabud_mm.annotations.records import ANY_CLASS, LabelledImage
from teabud_mm.errors import UserError
from teabud_mm.instances import NO_INSTANCES, Instances

MERGED_CLASS = "object"


class Names(NamedTuple):
    """``ids`` maps each class name of the label files to its index in ``classes``."""

    classes: tuple[str, ...]
    ids: dict[str | None, int]
    points: tuple[str, ...]


def find_names(
    photos: Sequence[Photo],
    given: Scheme,
    model_classes: tuple[str, ...],
    single_class: bool,
    faults: list[str],
) -> Names:
    """Match the data's classes by name to ``model_classes``, if there are any."""
    declared: dict[tuple[str, ...] | None, Path] = {}
    used: dict[str, Path] = {}
    point_lists: dict[tuple, None] = {}
    unnamed = None
    for _, _, labels, source in photos:
        if labels and source and len(labels.boxes):
            declared.setdefault(labels.classes, source)
            used.update((name, source) for name in labels.names if name and name not in used)
            point_lists[labels.point_names, labels.ordered_points] = None
            unnamed = source if UNNAMED in labels.names else unnamed

    names = _data_classes(given.names, declared, used, faults)
    if unnamed and len(names) > 1 and not single_class:
        faults.append(f"{unnamed}: an object has no class, and the data has several")
    classes, ids = _match_classes(
        names or model_classes[:1] or (MERGED_CLASS,), list(used), model_classes, single_class
    )
    ordered = [given.point_names, *(own for own, is_ordered in point_lists if is_ordered)]
    points = dict.fromkeys(chain(*ordered, sorted(name for own, _ in point_lists for name in own)))
    special: dict = {None: ANY_CLASS, UNNAMED: 0}
    return Names(classes, special | ids, tuple(points))


def to_record(photo: Photo, names: Names) -> LabelledImage:
    """Return the photo's labels in pixels, without empty and repeated boxes."""
    labels = photo.labels or collect([])
    class_id = np.array([names.ids[name] for name in labels.names], np.int64)[labels.boxes.class_id]
    xyxy = (labels.boxes.xyxy.clip(0, 1) * (photo.size_wh * 2)).astype(np.float32)
    keypoints = np.zeros((len(xyxy), len(names.points), 3), np.float32) if names.points else None
    if keypoints is not None and labels.boxes.keypoints is not None:
        columns = list(map(names.points.index, labels.point_names))
        keypoints[:, columns] = labels.boxes.keypoints * (*photo.size_wh, 1)

    first_rows: dict[tuple, int] = {}
    for row, box in enumerate(
        zip(*xyxy.T.tolist(), class_id.tolist(), labels.ignored.tolist(), strict=True)
    ):
        if box[2] > box[0] and box[3] > box[1]:
            first_rows.setdefault(box, row)
    objects = [row for box, row in first_rows.items() if not box[5]]
    ignored = [row for box, row in first_rows.items() if box[5]]
    boxes = Instances(xyxy, class_id, keypoints=keypoints)
    return LabelledImage(
        photo.path,
        photo.size_wh,
        boxes if len(objects) == len(boxes) else boxes[objects],
        Instances(xyxy[ignored], class_id[ignored]) if ignored else NO_INSTANCES,
    )


def _data_classes(
    given: tuple[str, ...] | None,
    declared: dict[tuple[str, ...] | None, Path],
    used: dict[str, Path],
    faults: list[str],
) -> tuple[str, ...]:
    """Return the yaml's names; or else the declared ones in order, and then the others sorted."""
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
    spellings: dict[str, str] = {}
    for name, source in () if given else used.items():
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            faults.append(
                f"{source}: has the class {name!r}, and {used[other]} has {other!r}. Spell them "
                "alike, or list both under `names` in data.yaml"
            )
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
