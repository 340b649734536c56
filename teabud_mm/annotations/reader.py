"""Read a dataset whole, and report all of its faults at once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from teabud_mm.annotations.holdout import divide_images
from teabud_mm.annotations.label_cache import load_cached
from teabud_mm.annotations.layout import find_layout, portable_name
from teabud_mm.annotations.leaks.seen import SeenPhotos
from teabud_mm.annotations.loading import Request
from teabud_mm.annotations.paths import SPLITS
from teabud_mm.annotations.records import LabelledImage, LabelledSet
from teabud_mm.config_files import UNLABELLED
from teabud_mm.errors import DataError, UserError
from teabud_mm.images.finding import IMAGE_SUFFIXES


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
    encoding: str | None = None,
    unlabelled: str | None = None,
) -> LabelledSet:
    """Read a data.yaml, a file of labels, a folder or a named dataset, as far as it is sound.

    Args:
        splits: The splits to read. None reads those that there are.
        classes: A model's classes. The data's are matched to them by name.
        single_class: Merge all classes into one.
        divide: Hold a val split out of data that has none.
        seen: What a model has trained on. A val split that is held out has none of these.
        encoding: The encoding of the text files, if it is not UTF-8.
        unlabelled: Whether photos without a label file are ``background``, or ones to ``skip``.

    Returns:
        The photos that have no fault, and the faults of the others.
    """
    if unlabelled not in (None, *UNLABELLED):
        raise UserError(f"unlabelled is {' or '.join(UNLABELLED)}, not {unlabelled}")
    wanted = tuple(splits) if splits else None
    request = Request(
        portable_name(data),
        wanted,
        tuple(classes or ()),
        single_class,
        divide,
        encoding,
        unlabelled,
    )
    labelled, ratios = load_cached(request)
    found, notes, faults = dict(labelled.splits), list(labelled.notes), list(labelled.faults)
    if ratios and found.get("train") and ratios.keys() & set(wanted or SPLITS):
        rule, divided = divide_images(found["train"], ratios, seen, "train" in (wanted or SPLITS))
        sizes = ", ".join(f"{len(own)} {split}" for split, own in divided.items())
        notes.append(f"the data has no val split, so it is divided {rule}: {sizes}")
        found |= divided
    found = {split: found[split] for split in wanted or SPLITS if split in found}

    for split, images in found.items():
        counts = [len(image.objects.xyxy) for image in images]
        ignored = sum(len(image.ignored.xyxy) for image in images)
        notes.append(
            f"{split}: {len(images)} images ({counts.count(0)} of them background), {sum(counts)} "
            "boxes" + f", {ignored} ignored regions" * bool(ignored)
        )
        if not any(counts) and not labelled.faults:
            # A test split often comes without labels, which matters only to who asks for it.
            (notes if not wanted and split == "test" else faults).append(
                _no_labels(data, split, images)
            )
    return replace(labelled, splits=found, notes=tuple(notes), faults=tuple(faults))


def list_photos(
    data: str | Path, splits: Sequence[str] = SPLITS, encoding: str | None = None
) -> list[Path]:
    """List the photos of these splits as far as they can be found."""
    photos = []
    with suppress(UserError, OSError):
        layout = find_layout(data, encoding)
        for split in layout.splits.keys() & set(splits):
            with suppress(UserError):
                photos += layout.splits[split]()
    return [path for path in photos if path.suffix.lower() in IMAGE_SUFFIXES]


def _no_labels(data: str | Path, split: str, images: list[LabelledImage]) -> str:
    if not images:
        return f"{data}: there are no images in a {split} split"
    return (
        f"{data}: the {split} split has no labels. Those of {images[0].path} belong in "
        f"{images[0].path.stem}.txt, .xml or .json, beside it or in a labels folder that mirrors "
        "images, or in a COCO json"
    )
