"""Read a dataset whole, and report all of its faults at once."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from teabud_mm.annotations.holdout import hold_out
from teabud_mm.annotations.images import read_size
from teabud_mm.annotations.layout import (
    CLASS_LISTS,
    SPLIT_ALIASES,
    Layout,
    find_layout,
    read_class_list,
)
from teabud_mm.annotations.records import LabelledImage, LabelledSet
from teabud_mm.annotations.yolo_txt import MAX_CLASSES, LabelFiles, read_labels
from teabud_mm.errors import DataError, UserError

MERGED_CLASS = "object"


def read_dataset(
    data: str | Path,
    splits: Sequence[str] = ("train", "val"),
    classes: Sequence[str] | None = None,
    single_class: bool = False,
) -> LabelledSet:
    """Read ``splits`` of a data.yaml or a folder.

    Args:
        classes: A model's classes. The data's are matched to them by name.
        single_class: Merge all classes into one.
    """
    layout = find_layout(data)
    finder = LabelFiles()
    paths, notes = _list_splits(layout, splits, finder, data)
    labels = {image: finder.find(image) for images in paths.values() for image in images}
    homes = _homes(labels, Path(data).expanduser())
    names = layout.names or _find_class_list(homes, labels.values())
    # Bare ids can only be taken in the model's order.
    known = names or (() if single_class else classes or ())

    rows, sizes, faults = {}, {}, []
    for image, label in labels.items():
        try:
            sizes[image] = read_size(image)
        except DataError as error:
            faults += error.faults
        try:
            rows[image] = (
                read_labels(label, len(known) or MAX_CLASSES) if label else np.zeros((0, 5))
            )
        except DataError as error:
            faults += error.faults
    if faults:
        raise DataError(faults)

    used = {int(class_id) for table in rows.values() for class_id in set(table[:, 0])}
    names = tuple(known or map(str, range(max(used, default=0) + 1)))
    classes, new_ids = _match_classes(names, used, classes, single_class)
    records = {}
    for split, images in paths.items():
        records[split] = [_record(image, sizes[image], rows[image], new_ids) for image in images]
        kept = sum(len(record.xyxy) for record in records[split])
        if not kept:
            raise UserError(
                f"the {split} split of {data} has no labels. Those of {images[0]} belong in "
                f"{images[0].stem}.txt, beside it or in a labels folder that mirrors images"
            )
        dropped = sum(len(rows[image]) for image in images) - kept
        background = sum(not len(record.xyxy) for record in records[split])
        notes.append(
            f"{split}: {len(images)} images ({background} of them background), {kept} boxes"
            + (f"; dropped {dropped} empty or repeated boxes" if dropped else "")
        )
    return LabelledSet(classes, records, homes, tuple(notes))


def _list_splits(
    layout: Layout, splits: Sequence[str], finder: LabelFiles, data: str | Path
) -> tuple[dict[str, list[Path]], list[str]]:
    listers, notes = dict(layout.splits), []
    if "val" not in listers and "train" in listers and {"train", "val"} & set(splits):
        train, val = hold_out(list(dict.fromkeys(listers["train"]())), finder.has_labels)
        listers.update(train=train.copy, val=val.copy)
        notes.append(f"the data has no val split, so {len(val)} of its images are held out as one")
    paths = {}
    for split in splits:
        paths[split] = list(dict.fromkeys(listers[split]())) if split in listers else []
        if not paths[split]:
            raise UserError(f"{data} has no images in a {split} split")
    shared = set(paths.get("train", ())) & set(paths.get("val", ()))
    if shared:
        notes.append(f"{len(shared)} val images are also in train, which inflates every score")
    return paths, notes


def _homes(labels: dict[Path, Path | None], data: Path) -> frozenset[Path]:
    """The dataset's folders: the one given, and those that hold images with their labels."""
    homes = {Path(os.path.abspath(data))} if data.is_dir() else set()  # noqa: PTH100
    for folders in {(image.parent, (label or image).parent) for image, label in labels.items()}:
        home = Path(os.path.commonpath(folders))
        homes.add(home.parent if home.name.lower() in SPLIT_ALIASES else home)
    return frozenset(home for home in homes if homes.isdisjoint(home.parents))


def _find_class_list(
    homes: frozenset[Path], labels: Iterable[Path | None]
) -> tuple[str, ...] | None:
    """Look in every folder from the label files up to the dataset's own."""
    folders = {
        folder
        for label_folder in {label.parent for label in labels if label}
        for folder in (label_folder, *label_folder.parents)
        if any(map(folder.is_relative_to, homes))
    }
    files = [folder / name for folder in sorted(folders) for name in CLASS_LISTS]
    lists = {read_class_list(file): file for file in files if file.is_file()}
    if len(lists) > 1:
        raise DataError([f"{' and '.join(map(str, lists.values()))} list different classes"])
    return next(iter(lists), None)


def _match_classes(
    names: tuple[str, ...], used: set[int], classes: Sequence[str] | None, single_class: bool
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the final classes, and the index in them of each of the data's ids."""
    if single_class:
        if classes and len(classes) > 1:
            raise UserError(f"--single-class does not suit a model of {len(classes)} classes")
        merged = classes or (names if len(names) == 1 else [MERGED_CLASS])
        return tuple(merged), np.zeros(len(names), np.int64)
    index = {name: position for position, name in enumerate(classes or names)}
    unknown = [names[class_id] for class_id in sorted(used) if names[class_id] not in index]
    if unknown:
        raise UserError(
            f"the data labels {unknown}, but the model's classes are {list(index)}"
            + (". Pass --single-class to count every label as that class" * (len(index) == 1))
        )
    return tuple(index), np.array([index.get(name, -1) for name in names], np.int64)


def _record(
    path: Path, size_wh: tuple[int, int], rows: np.ndarray, new_ids: np.ndarray
) -> LabelledImage:
    class_id = new_ids[rows[:, 0].astype(np.int64)]
    xyxy = (rows[:, 1:].clip(0, 1) * (size_wh * 2)).astype(np.float32)
    first_rows = {
        box: row
        for row, box in reversed(list(enumerate(zip(class_id, *xyxy.T.tolist(), strict=True))))
        if box[3] > box[1] and box[4] > box[2]
    }
    kept = sorted(first_rows.values())
    return LabelledImage(path, size_wh, xyxy[kept], class_id[kept])
