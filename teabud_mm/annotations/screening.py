"""Keeping the photos that a model has trained on out of its score."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from teabud_mm.annotations import LabelledImage
from teabud_mm.annotations.leaks.seen import SeenPhotos, find_leaked
from teabud_mm.annotations.reader import list_photos
from teabud_mm.annotations.records import LabelledSet
from teabud_mm.errors import UserError

LEFT_OUT = "left_out"  # The name of the split that receives them.
# A training run needs this many clean photos, or half of its val split, to choose its best epoch.
MIN_CLEAN = 10


def screen_split(
    labelled: LabelledSet,
    split: str,
    leaked: set[Path],
    allow_leaks: bool,
    chooses_epoch: bool = False,
) -> tuple[LabelledSet, str]:
    """Move the ``leaked`` photos from ``split`` to ``LEFT_OUT``, and say so in a sentence.

    Args:
        allow_leaks: Leave the split as it is given, for repeating a paper.
        chooses_epoch: Refuse a few clean photos too, and not only none.
    """
    given = labelled.splits[split]
    if not leaked:
        return labelled, f"None of the {len(given)} {split} photos shows pixels that are trained on"
    finding = (
        f"{len(leaked)} of the {len(given)} {split} photos, such as {min(leaked).name}, are "
        "trained on or share pixels with a photo that is"
    )
    if allow_leaks:
        return labelled, f"{finding}. They are scored all the same, as --allow-leaks asks"
    clean = [image for image in given if image.path not in leaked]
    needed = min(MIN_CLEAN, len(given) / 2) if chooses_epoch else 1
    if len(clean) < needed or not any(len(image.objects) for image in clean):
        raise UserError(
            f"{finding}, which leaves too few for an honest score. `teabud check` lists the leaks "
            "within a dataset, and `teabud split` makes a split without them. A model that is "
            "trained already needs photos that are new to it. To repeat a paper's leaky split as "
            "it is, pass --allow-leaks"
        )
    left_out = [image for image in given if image.path in leaked]
    screened = replace(labelled, splits=labelled.splits | {split: clean, LEFT_OUT: left_out})
    return screened, f"{finding}. They are left out of the score"


def leaked_from_train(
    data: str, images: Sequence[LabelledImage], encoding: str | None
) -> set[Path]:
    """For a model whose history is unknown, take it that it has seen the data's train split."""
    scored = [image.path for image in images]
    return find_leaked(
        scored, SeenPhotos(), set(list_photos(data, ["train"], encoding)) - set(scored)
    )
