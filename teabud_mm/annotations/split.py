"""A new split in which no pixels, and no group that the user names, are on two sides."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from teabud_mm.annotations import derive
from teabud_mm.annotations.data_yaml import write_description
from teabud_mm.annotations.grouping import named_groups
from teabud_mm.annotations.holdout import assign_groups
from teabud_mm.annotations.leaks import Kind, connected_groups, find_links
from teabud_mm.annotations.leaks.photo_hash import hash_photos, source_comment
from teabud_mm.annotations.paths import SPLITS
from teabud_mm.annotations.reader import read_dataset
from teabud_mm.annotations.records import LabelledImage
from teabud_mm.errors import DataError, UserError
from teabud_mm.outputs import new_folder, refuse_used_folder
from teabud_mm.parallel import map_in_threads


def split_dataset(
    source: str,
    out: Path,
    ratios: Sequence[float] = (8, 2),
    seed: int = 0,
    group_by: str | None = None,
    group_column: str | None = None,
    augment: bool = False,
    tile: int | None = None,
    tile_overlap: float = 0.2,
    **reading: Any,
) -> dict[str, dict[str, int]]:
    """Pool all images of ``source``, and write list files and a data.yaml into ``out``.

    Args:
        ratios: Of train, val and, if there is a third, test.
        augment: Add five variants of each train image.
        tile: Replace every photo with squares of this side.
        reading: ``encoding`` and ``unlabelled``, as for ``read_dataset``.

    Returns:
        For each split, the number of its ``photos``, ``groups`` and listed ``images``.
    """
    if len(ratios) not in (2, 3) or not all(0 < ratio < float("inf") for ratio in ratios):
        raise UserError("--ratios takes two or three positive numbers: train, val and test")
    if not 0 <= tile_overlap <= 0.9:
        raise UserError("--tile-overlap is a fraction from 0 to 0.9")
    refuse_used_folder(out)
    labelled = read_dataset(source, splits=None, divide=False, **reading)
    labelled.refuse_output(out, "name a folder outside it")
    images = sorted({x.path: x for x in labelled.images}.values(), key=lambda x: str(x.path))
    encoding = labelled.settings.get("encoding", "utf-8")
    unlistable = [x.path for x in images if not _fits_a_list(str(x.path), encoding)]
    if unlistable:
        raise DataError([f"{str(x)!a}: rename it to one line of {encoding}" for x in unlistable])
    groups = _groups(images, group_by, group_column, reading.get("encoding"))
    divided = _divide(groups, dict(zip(SPLITS, ratios, strict=False)), seed)

    summary = {}
    sources = [image.path for image in images] if tile or augment else []
    comments = dict(zip(sources, map(source_comment, hash_photos(sources)), strict=True))
    with new_folder(out, "split") as draft:
        for split, own in divided.items():
            photos = sorted((image for group in own for image in group), key=lambda x: str(x.path))
            write = partial(
                _entries, draft, split, augment and split == "train", tile, tile_overlap, comments
            )
            entries = map_in_threads(write, list(enumerate(photos)), f"Writing {split}")
            lines = [f"{line}\n" for own_lines in entries for line in own_lines]
            (draft / f"{split}.txt").write_text("".join(lines), encoding)
            summary[split] = dict(photos=len(photos), groups=len(own), images=len(lines))
        # The lists hold only the photos that count, so any without a label file is background.
        description = {split: f"{split}.txt" for split in divided} | labelled.settings
        write_description(
            draft,
            labelled,
            description | dict(unlabelled="background") | (dict(tile=tile) if tile else {}),
        )
        if labelled.point_names and (tile or augment):
            write_description(draft / "labels", labelled, {})  # Our own files have visibilities.
    return summary


def _fits_a_list(path: str, encoding: str) -> bool:
    return (
        not re.search("[\n\r]", path) and path.encode(encoding, "ignore").decode(encoding) == path
    )


def _groups(
    images: list[LabelledImage], group_by: str | None, column: str | None, encoding: str | None
) -> list[list[LabelledImage]]:
    paths = [image.path for image in images]
    names = named_groups(paths, group_by or "", column, encoding) if group_by or column else []
    first_with: dict[object, int] = {}
    pairs = [(first_with.setdefault(name, index), index) for index, name in enumerate(names)]
    pairs += [link[:2] for link in find_links(paths) if link.kind != Kind.SCENE]
    groups = defaultdict(list)
    for image, group in zip(images, connected_groups(len(images), pairs), strict=True):
        groups[group].append(image)
    return list(groups.values())


def _divide(
    groups: list[list[LabelledImage]], ratios: dict[str, float], seed: int
) -> dict[str, list[list[LabelledImage]]]:
    random.Random(seed).shuffle(groups)
    # Large groups go first, because at the end they would upset the ratio of a small split.
    large = sum(map(len, groups)) * min(ratios.values()) / sum(ratios.values()) / 2
    groups.sort(key=lambda group: -len(group) if len(group) > large else 0)
    labelled = [group for group in groups if any(len(image.objects) for image in group)]
    background = [group for group in groups if not any(len(image.objects) for image in group)]
    if len(labelled) < len(ratios):
        raise UserError(
            f"the labelled images form {len(labelled)} group(s), too few for {len(ratios)} splits"
        )
    divided: dict[str, list[list[LabelledImage]]] = {split: [] for split in ratios}
    for own in (labelled, background):
        for group, split in zip(own, assign_groups(list(map(len, own)), ratios), strict=True):
            divided[split].append(group)
    return divided


def _entries(
    root: Path,
    split: str,
    augment: bool,
    tile: int | None,
    overlap: float,
    comments: dict[Path, bytes],
    numbered: tuple[int, LabelledImage],
) -> list[str]:
    """Write the tiles or variants of one photo, and return its lines for the list file."""
    number, image = numbered
    lines = [] if tile else [str(image.path)]
    if tile or augment:
        whole, comment = derive.whole_view(image), comments[image.path]
        for view in derive.tiles(whole, tile, overlap) if tile else [whole]:
            for new in chain([view] if tile else [], derive.augmented(view) if augment else []):
                path = derive.write_view(new, root, split, f"{number:06d}", comment)
                lines.append(f"./{path.as_posix()}")
    return lines
