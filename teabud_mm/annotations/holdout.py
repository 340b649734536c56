"""A validation split for photos that come without one."""

from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

from teabud_mm.errors import UserError

RUNS = 20
EVERY = 5


def hold_out(images: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return train and val, about 4 to 1.

    Bursts, tiles and augmented copies of a scene have neighbouring names, and a random split
    would leak them into val. So the sorted names are cut into runs where they differ most,
    and every fifth run is held out.
    """
    if len(images) < 2:
        raise UserError("there is no val split, and one image is too few to hold any out")
    names = sorted(map(str, images))
    runs = min(RUNS if len(names) >= 10 * RUNS else EVERY, len(names))
    length = len(names) / runs
    cuts = [0]
    for run in range(1, runs):
        target = run * length
        nearby = range(int(target - length / 2) + 1, int(target + length / 2) + 1)
        cuts.append(
            min(
                nearby, key=lambda at: (len(commonprefix(names[at - 1 : at + 1])), abs(at - target))
            )
        )
    train: list[Path] = []
    val: list[Path] = []
    for run, (start, end) in enumerate(pairwise([*cuts, len(names)]), 1):
        (val if (runs - run) % EVERY == 0 else train).extend(map(Path, names[start:end]))
    return train, val
