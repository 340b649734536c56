"""Reading a dataset's files once, so that each is used or named."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from teabud_mm.annotations.class_lists import ClassLists
from teabud_mm.annotations.data_yaml import MissingSplitError
from teabud_mm.annotations.layout import Layout, find_layout
from teabud_mm.annotations.naming import find_names, to_record
from teabud_mm.annotations.parsing import LabelParser, Photo
from teabud_mm.annotations.paths import SPLIT_ALIASES, SPLITS, loose_name
from teabud_mm.annotations.records import LabelledSet
from teabud_mm.errors import DataError

# In a folder where over this share of the photos has no label file, labelling may be unfinished.
MAX_UNLABELLED = 0.1
BACKGROUND_FOLDERS = re.compile("background|negative|^bg$|^neg$|^empty$|背景|负样本", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """The arguments of ``inspect_dataset`` that decide which labels are read, and how."""

    data: str
    splits: tuple[str, ...] | None
    classes: tuple[str, ...]
    single_class: bool
    divide: bool
    encoding: str | None
    unlabelled: str | None


class Loaded(NamedTuple):
    """A dataset before any split is held out of it.

    Attributes:
        ratios: How its train split is still to be divided, if at all.
        files: The files that were read to find the photos and labels.
        neighbours: The folders of labels that were found in each folder that was searched.
    """

    labelled: LabelledSet
    ratios: dict[str, float]
    files: list[Path]
    neighbours: dict[Path, list[Path]]


def load_dataset(request: Request) -> Loaded:
    layout = find_layout(request.data, request.encoding)
    finder, ratios = layout.finder, {}
    if request.divide and "val" not in layout.splits and "train" in layout.splits:
        ratios = {
            x: share for x, share in layout.ratios.items() if x == "train" or x not in layout.splits
        }
    notes: list[str] = []
    paths, faults = _list_splits(layout, request, ratios, notes)
    images = list(dict.fromkeys(chain(*paths.values())))
    folders = _dataset_folders(layout, images)
    for folder in () if layout.named_labels else sorted(folders):
        finder.scan(folder)

    # Bare ids can only be taken in the model's order.
    default_names = None if request.single_class else request.classes or None
    parser = LabelParser(layout, ClassLists(layout.scheme, folders, finder.encoding, default_names))
    photos = {image: photo for image in images if (photo := parser.read(image))}
    faults += parser.faults
    unlabelled = request.unlabelled or layout.unlabelled
    skipped = _settle_unlabelled(layout, paths, photos, unlabelled, notes, faults)
    _account_for_unsplit(layout, notes, faults)
    names = find_names(
        list(photos.values()), layout.scheme, request.classes, request.single_class, faults
    )

    records = {
        image: to_record(photo, names) for image, photo in photos.items() if image not in skipped
    }
    written = sum(len(photo.labels.boxes) for photo in photos.values() if photo.labels)
    if dropped := written - sum(len(x.objects) + len(x.ignored) for x in records.values()):
        notes.append(f"dropped {dropped} empty or repeated boxes")
    splits = {split: [records[x] for x in own if x in records] for split, own in paths.items()}
    used = sorted(
        {photo.source for photo in photos.values() if photo.source} & finder.collections.keys()
    )
    only = {finder.collections[x].format for x in used} if layout.named_labels else set()
    settings = dict(
        annotations=list(map(str, used)),
        format=layout.format or (only.pop() if len(only) == 1 else None),
        encoding=finder.encoding,
        tile=layout.tile,
        task=layout.scheme.task,
        kpt_shape=[len(layout.scheme.point_names), layout.scheme.point_size]
        if layout.scheme.point_names
        else None,
    )
    labelled = LabelledSet(
        names.classes,
        splits,
        folders,
        names.points,
        {x: y for x, y in settings.items() if y},
        tuple(notes),
        tuple(faults),
    )
    return Loaded(labelled, ratios, [*layout.files, *finder.collections], finder.neighbours)


def _list_splits(
    layout: Layout, request: Request, ratios: dict, notes: list[str]
) -> tuple[dict[str, list[Path]], list[str]]:
    wanted = request.splits or [split for split in SPLITS if split in layout.splits]
    paths, faults = {}, list[str]()
    for split in dict.fromkeys("train" if split in ratios else split for split in wanted):
        try:
            images = layout.splits[split]() if split in layout.splits else []
            if not images:
                raise MissingSplitError([f"{request.data}: there are no images in a {split} split"])
            paths[split] = list(dict.fromkeys(images))
        except DataError as error:
            optional = (
                not request.splits and split == "test" and isinstance(error, MissingSplitError)
            )
            (notes if optional else faults).extend(error.faults)
    return paths, faults


def _dataset_folders(layout: Layout, images: list[Path]) -> frozenset[Path]:
    """Return the folder that was given, and those that hold the images with their labels."""
    finder = layout.finder
    folders = {layout.root} if layout.root else set()
    for own, labels in {
        (x.parent, file.parent) for x in images for file in finder.own_files(x) or [x]
    }:
        places = finder.label_places(own) if own == labels else [labels]
        home = Path(os.path.commonpath([own, *places]))
        folders.add(home.parent if home.name.lower() in SPLIT_ALIASES else home)
    for file in finder.collections.values():
        if any(image.is_relative_to(file.root) for image in file.entries):
            folders.add(file.root)
    return frozenset(folder for folder in folders if folders.isdisjoint(folder.parents))


def _settle_unlabelled(
    layout: Layout,
    paths: dict[str, list[Path]],
    photos: dict[Path, Photo],
    choice: str | None,
    notes: list[str],
    faults: list[str],
) -> set[Path]:
    """Decide about the photos that no file labels, and return those to leave out."""
    finder = layout.finder
    bare = {image for image, photo in photos.items() if not photo.labels}
    # A split without any label is refused as a whole, and only if it is asked for.
    doubtful = {x for own in paths.values() if not bare.issuperset(own) for x in own if x in bare}
    if doubtful or len(bare) == len(photos):
        faults += finder.unreadable
        stems = {loose_name(image.stem) for image in bare}
        faults += [
            f"{file}: belongs to no photo, while {len(bare)} photo(s) have no labels. Give it its "
            "photo's name and put it beside that photo, or remove it"
            for file in finder.strays
            if not choice or loose_name(file.stem) in stems
        ]
    if finder.strays:
        notes.append(f"{len(finder.strays)} label files, such as {finder.strays[0]}, have no image")

    sizes = Counter(image.parent for image in photos)
    for folder, count in sorted(Counter(image.parent for image in doubtful).items()):
        if count > max(1, MAX_UNLABELLED * sizes[folder]) and not (
            choice or BACKGROUND_FOLDERS.search(folder.name)
        ):
            example = min(image.name for image in doubtful if image.parent == folder)
            faults.append(
                f"{folder}: {count} of its {sizes[folder]} photos, such as {example}, have no "
                "label file. Pass --unlabelled background if they show no object, or "
                "--unlabelled skip if they are not labelled yet"
            )
    # A file that labels many photos lists its backgrounds too, so the others are none of its own.
    if not choice and any(photo.source in finder.collections for photo in photos.values()):
        doubtful = {x for x in doubtful if not BACKGROUND_FOLDERS.search(x.parent.name)}
    elif choice != "skip":
        return set()
    if doubtful:
        notes.append(f"left out {len(doubtful)} photos without labels, such as {min(doubtful)}")
    return doubtful


def _account_for_unsplit(layout: Layout, notes: list[str], faults: list[str]) -> None:
    if labelled := [image for image in layout.unsplit if layout.finder.own_files(image)]:
        faults.append(
            f"{labelled[0]}: this and {len(labelled) - 1} more labelled photos are in no split. "
            "Move them into one, or name the splits' folders in a data.yaml"
        )
    elif layout.unsplit:
        notes.append(f"{len(layout.unsplit)} images, such as {layout.unsplit[0]}, are in no split")
