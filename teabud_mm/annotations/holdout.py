"""A validation split for photos that come without one."""

from bisect import bisect_right
from collections.abc import Callable
from os.path import commonprefix
from pathlib import Path

from teabud_mm.errors import UserError

EVERY = 5
MAX_RUNS = 20
MIN_RUN_LENGTH = 10


def hold_out(
    images: list[Path], has_labels: Callable[[Path], bool]
) -> tuple[list[Path], list[Path]]:
    """Return train and val, with the labelled images about 4 to 1.

    Bursts, tiles and augmented copies of a scene have neighbouring names, and a random split
    would leak them into val. So the sorted names are cut into runs where they differ most,
    and every fifth run is held out.
    """
    names = sorted(str(image) for image in images if has_labels(image))
    if len(names) < 2:
        raise UserError(
            f"training needs at least 2 labelled images, and {len(names)} of {len(images)} have "
            "a YOLO .txt file, beside the image or in a labels folder that mirrors images"
        )
    runs = min(max(len(names) // MIN_RUN_LENGTH // EVERY, 1) * EVERY, MAX_RUNS, len(names))
    length = len(names) / runs

    def cut_near(target: float) -> str:
        nearby = range(int(target - length / 2) + 1, int(target + length / 2) + 1)
        likeness = {at: len(commonprefix(names[at - 1 : at + 1])) for at in nearby}  # noqa: RUF071
        at = min(nearby, key=lambda at: (likeness[at], abs(at - target)))
        return names[at][: likeness[at] + 1]  # Unlabelled neighbours stay with their run.

    cuts = [cut_near(run * length) for run in range(1, runs)]
    train: list[Path] = []
    val: list[Path] = []
    for image in images:
        later_runs = len(cuts) - bisect_right(cuts, str(image))
        (train if later_runs % EVERY else val).append(image)
    return train, val
