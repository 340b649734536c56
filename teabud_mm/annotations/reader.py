"""Read a dataset whole, and report all of its faults at once."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from teabud_mm.annotations.data_yaml import MissingSplitError
from teabud_mm.annotations.holdout import hold_out
from teabud_mm.annotations.label_cache import parse_cached
from teabud_mm.annotations.label_files import nearest_class_list
from teabud_mm.annotations.layout import Layout, find_layout
from teabud_mm.annotations.leaks.seen import SeenPhotos
from teabud_mm.annotations.parsing import Request
from teabud_mm.annotations.paths import SPLIT_ALIASES, SPLITS
from teabud_mm.annotations.records import LabelledImage, LabelledSet
from teabud_mm.errors import DataError, UserError


def read_dataset(
    data: str | Path, splits: Sequence[str] | None = ("train", "val"), **options: Any
) -> LabelledSet:
    """As :func:`inspect_dataset`, but raise the faults, all together."""
    labelled = inspect_dataset(data, splits, **options)
    if labelled.faults:
        raise DataError(labelled.faults)
    return labelled


def inspect_dataset(
    data: str | Path,
    splits: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    single_class: bool = False,
    divide: bool = True,
    seen: SeenPhotos | None = None,
) -> LabelledSet:
    """Read a data.yaml, a COCO json, a folder or a named dataset, as far as it is sound.

    Args:
        splits: None reads those that there are.
        classes: A model's classes. The data's are matched to them by name.
        single_class: Merge all classes into one.
        divide: Hold a val split out of data that has none.
        seen: What a model has trained on. A val split that is held out has none of these.
    """
    layout = find_layout(data)
    if divide and "val" not in layout.splits and "train" in layout.splits:
        _hold_out(layout, seen, "train" in (splits or ()))
    paths, faults = _list_splits(layout, splits, data)
    sources = {image: layout.label_source(image) for images in paths.values() for image in images}
    folder_pairs = {(os.path.dirname(x), os.path.dirname(y or x)) for x, y in sources.items()}  # noqa: PTH120
    homes = _homes(folder_pairs, layout.root)
    # Bare ids can only be taken in the model's order.
    default_names = layout.names or (tuple(classes) if classes and not single_class else None)
    id_names = {
        folder: _id_names(nearest_class_list(folder, homes), layout.names) or default_names
        for folder in sorted({Path(label_folder) for _, label_folder in folder_pairs})
    }
    request = Request(layout, sources, id_names, tuple(classes or ()), single_class)
    parsed = parse_cached(request, homes)
    faults += parsed.faults

    position = {image.path: index for index, image in enumerate(parsed.images)}
    records, notes = {}, layout.notes
    for split, images in paths.items():
        indices = [position[image] for image in images if image in position]
        records[split] = [parsed.images[index] for index in indices]
        dropped = sum(parsed.dropped[index] for index in indices)
        notes.append(f"{split}: {_describe(records[split], dropped)}")
        if len(indices) == len(images) and not any(len(x.objects) for x in records[split]):
            # A test split often comes without labels, which matters only to who asks for it.
            (notes if splits is None and split == "test" else faults).append(
                f"{data}: the {split} split has no labels. Those of {images[0]} belong in "
                f"{images[0].stem}.txt or .xml, beside it or in a labels folder that mirrors "
                "images, or in a COCO json"
            )
    if orphans := layout.label_files.orphans:
        notes.append(f"{len(orphans)} label files, such as {min(orphans)}, have no image")
    coco_files = tuple(dict.fromkeys(file.path for file in layout.coco.values()))
    return LabelledSet(parsed.classes, records, homes, coco_files, tuple(notes), tuple(faults))


def list_photos(data: str | Path, splits: Sequence[str] = SPLITS) -> list[Path]:
    """List the photos of these splits as far as they can be found, and read no label."""
    photos = []
    with suppress(UserError):
        layout = find_layout(data)
        for split in layout.splits.keys() & set(splits):
            with suppress(UserError):
                photos += layout.splits[split]()
    return photos


def _hold_out(layout: Layout, seen: SeenPhotos | None, needs_train: bool) -> None:
    def has_labels(image: Path) -> bool:
        if image in layout.coco:
            return layout.coco[image].has_labels(image)
        source = layout.label_source(image)
        return source is not None and bool(source.read_bytes().strip())

    ratios = {
        x: share for x, share in layout.ratios.items() if x == "train" or x not in layout.splits
    }
    images = list(dict.fromkeys(layout.splits["train"]()))
    trained = seen.among(images) if seen else set()
    fresh = [image for image in images if image not in trained]
    rule, divided = "by name", hold_out(images, has_labels, ratios)
    if seen is not None and not needs_train and "test" not in ratios:
        rule, divided = (
            "by what the model was trained on",
            dict(train=sorted(trained), val=fresh or images),
        )
    elif fresh and not trained <= set(divided["train"]):
        # Photos were added since. Hold out as many as before, but only among the new ones.
        held = {split: max(len(own), 1) for split, own in divided.items() if split != "train"}
        spare = len(fresh) - sum(held.values())
        divided = hold_out(fresh, has_labels, (dict(train=spare) if spare > 0 else {}) | held)
        divided["train"] = sorted(trained.union(divided.get("train", ())))
        rule = "by name, with every photo that the model has trained on in train"
    layout.splits.update({split: own.copy for split, own in divided.items()})
    sizes = ", ".join(f"{len(own)} {split}" for split, own in divided.items())
    layout.notes.append(f"the data has no val split, so it is divided {rule}: {sizes}")


def _list_splits(
    layout: Layout, wanted: Sequence[str] | None, data: str | Path
) -> tuple[dict[str, list[Path]], list[str]]:
    paths = {}
    faults: list[str] = []
    for split in wanted or [split for split in SPLITS if split in layout.splits]:
        try:
            images = layout.splits[split]() if split in layout.splits else []
            if not images:
                raise MissingSplitError([f"{data}: there are no images in a {split} split"])
            paths[split] = list(dict.fromkeys(images))
        except DataError as error:
            optional = not wanted and split == "test" and isinstance(error, MissingSplitError)
            (layout.notes if optional else faults).extend(error.faults)
    return paths, faults


def _homes(folder_pairs: set[tuple[str, str]], root: Path | None) -> frozenset[Path]:
    """The dataset's folders: the one given, and those that hold images with their labels."""
    homes = {root} if root else set()
    for folders in folder_pairs:
        home = Path(os.path.commonpath(folders))
        homes.add(home.parent if home.name.lower() in SPLIT_ALIASES else home)
    return frozenset(home for home in homes if homes.isdisjoint(home.parents))


def _id_names(
    local: tuple[str, ...] | None, given: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    """A class list beside the labels knows their order, unless the yaml renames the classes."""
    return local if local and (not given or set(local) <= set(given)) else None


def _describe(images: list[LabelledImage], dropped: int) -> str:
    background = sum(not len(image.objects) for image in images)
    boxes = sum(len(image.objects) for image in images)
    ignored = sum(len(image.ignored) for image in images)
    return (
        f"{len(images)} images ({background} of them background), {boxes} boxes"
        + (f", {ignored} ignored regions" if ignored else "")
        + (f"; dropped {dropped} empty or repeated boxes" if dropped else "")
    )
