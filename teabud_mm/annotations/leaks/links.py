"""Pairs of images that share pixels, or at least a scene.

Three passes, each over what the one before leaves: equal bytes; whole pictures with a similar
hash; pictures with similar keypoints. The last two only propose, and the pixels decide.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from teabud_mm.annotations.leaks.alignment import (
    SAME_PIXELS,
    match_keypoints,
    overlay_part,
    overlay_whole,
)
from teabud_mm.annotations.leaks.fingerprint import WORK_SIDE, Fingerprint, fingerprint
from teabud_mm.annotations.leaks.neighbours import near_pairs
from teabud_mm.errors import DataError
from teabud_mm.files import file_key
from teabud_mm.images.decoding import decode
from teabud_mm.images.geometry import fit_long_side, resize
from teabud_mm.parallel import map_in_threads

SAME_SCENE = 0.3
WHOLE_PICTURE = 0.9
PARTNERS = 4


class Kind(str, Enum):
    BYTE_COPY = "byte copy"
    COPY = "altered copy"
    OVERLAP = "overlapping crop"
    SCENE = "same scene"


class Link(NamedTuple):
    """``shared`` is the part that both images show, as a fraction of each."""

    first: int
    second: int
    kind: Kind
    agreement: float = 1.0
    shared: tuple[float, float] = (1.0, 1.0)


def connected_groups(count: int, pairs: Iterable[Sequence]) -> list[int]:
    """Label connected components: give each item the lowest item that ``pairs`` lead to."""
    leader = list(range(count))

    def find(item: int) -> int:
        while leader[item] != item:
            leader[item] = leader[leader[item]]
            item = leader[item]
        return item

    for pair in pairs:
        low, high = sorted((find(pair[0]), find(pair[1])))
        leader[high] = low
    return [find(item) for item in range(count)]


def find_links(
    paths: Sequence[Path],
    sides: Sequence[object] | None = None,
    within_sides: bool = True,
    load: Callable[[Path], np.ndarray] | None = None,
    damaged: dict[Path, list[str]] | None = None,
) -> list[Link]:
    """Link the images at ``paths``. Many copies are joined in a chain, not pair by pair.

    Args:
        sides: The split of each image. Pairs from different sides get a search of their own, so
            that an image's many partners on its own side cannot hide them.
        within_sides: False skips crops and scenes within one side, which is faster.
        load: Gives an image's BGR pixels, where they can be had faster than from its file.
        damaged: Receives the faults of images that cannot be decoded. Without it, they are raised.
    """
    # The search runs in an order that depends on the files alone, so that neither a photo's name
    # nor its split changes which copies are found.
    order = sorted(range(len(paths)), key=lambda index: file_key(paths[index]))
    own_sides = [sides[index] for index in order] if sides else None
    links = _find_links(
        _Pictures([paths[index] for index in order], load), own_sides, within_sides, damaged
    )
    return [link._replace(first=order[link.first], second=order[link.second]) for link in links]


def _find_links(
    pictures: "_Pictures",
    sides: list | None,
    within_sides: bool,
    damaged: dict[Path, list[str]] | None,
) -> list[Link]:
    paths = pictures.paths
    links = _byte_copies(paths)
    leaders = sorted(set(connected_groups(len(paths), links)))
    prints = pictures.fingerprints(leaders)
    if damaged is not None:
        damaged.update(pictures.damaged)
    elif pictures.damaged:
        raise DataError(sorted(x for faults in pictures.damaged.values() for x in faults))
    if not prints:
        return links
    links += _whole_copies(prints, pictures)
    groups = connected_groups(len(paths), links)
    group_sides = defaultdict(set)
    for index, group in enumerate(groups):
        group_sides[group].add(sides[index] if sides else None)
    prints = {group: prints[group] for group in group_sides if group in prints}
    descriptors = {index: own.descriptors.reshape(-1, 32) for index, own in prints.items()}
    candidates = _voted_pairs(descriptors, key_bytes=4, max_distance=32, min_votes=4)
    pairs = _likeliest(candidates) if within_sides else []
    across = _likeliest(x for x in candidates if len(group_sides[x[0]] | group_sides[x[1]]) > 1)
    more = _crops(prints, pictures, sorted(set(across) - set(pairs)))
    # These pairs depend on the split, so they must not count towards the copies.
    more = [x._replace(kind=Kind.OVERLAP) if x.kind == Kind.COPY else x for x in more]
    return links + _crops(prints, pictures, pairs) + more


class _Pictures:
    def __init__(self, paths: Sequence[Path], load: Callable[[Path], np.ndarray] | None) -> None:
        self.paths = paths
        self.load = load or (lambda path: decode(path, WORK_SIDE))
        self.damaged: dict[Path, list[str]] = {}
        self.grey = lru_cache(1024)(self._grey)

    def _grey(self, index: int) -> np.ndarray:
        grey = cv2.cvtColor(self.load(self.paths[index]), cv2.COLOR_BGR2GRAY)
        return resize(grey, fit_long_side((grey.shape[1], grey.shape[0]), WORK_SIDE))

    def fingerprints(self, indices: list[int]) -> dict[int, Fingerprint]:
        def one(index: int) -> Fingerprint | None:
            try:
                return fingerprint(self.grey(index))
            except DataError as error:
                self.damaged[self.paths[index]] = error.faults
                return None

        prints = map_in_threads(one, indices, "Fingerprinting")
        return {index: own for index, own in zip(indices, prints, strict=True) if own}


def _byte_copies(paths: Sequence[Path]) -> list[Link]:
    sizes = [path.stat().st_size for path in paths]
    counts, first_with, links = Counter(sizes), dict[bytes, int](), []
    for index, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        if counts[size] > 1:
            first = first_with.setdefault(hashlib.sha256(path.read_bytes()).digest(), index)
            if first != index:
                links.append(Link(first, index, Kind.BYTE_COPY))
    return links


def _likeliest(ranked: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Keep each image's best few pairs. With a fixed camera, all frames would pair up."""
    pairs, tried = [], Counter[int]()
    for pair in ranked:
        if min(tried[pair[0]], tried[pair[1]]) < PARTNERS:
            tried.update(pair)
            pairs.append(pair)
    return sorted(pairs)


def _voted_pairs(
    rows: dict[int, np.ndarray], key_bytes: int, max_distance: int, min_votes: int
) -> list[tuple[int, int]]:
    """Pairs of images with ``min_votes`` near descriptors, those with the most first."""
    owners = np.repeat(np.array(list(rows), np.int32), list(map(len, rows.values())))
    near = near_pairs(np.concatenate(list(rows.values())), key_bytes, max_distance)
    low, high = (owners[side].astype(np.int64) for side in near)
    packed, votes = np.unique((low << 32 | high)[low != high], return_counts=True)
    order = np.argsort(-votes, kind="stable")[: (votes >= min_votes).sum()]
    return [divmod(pair, 2**32) for pair in packed[order].tolist()]


def _whole_copies(prints: dict[int, Fingerprint], pictures: _Pictures) -> list[Link]:
    def distances(pair: tuple[int, int]) -> np.ndarray:
        return np.unpackbits(prints[pair[0]].hashes ^ prints[pair[1]].hashes[0], 1).sum(1)

    def verify(pair: tuple[int, int]) -> Link:
        turn = int(distances(pair).argmin())
        first, second = map(pictures.grey, pair)
        return Link(*pair, Kind.COPY, *overlay_whole(first, second, turn))

    hashes = {index: own.hashes for index, own in prints.items()}
    candidates = _voted_pairs(hashes, key_bytes=3, max_distance=56, min_votes=1)
    pairs = _likeliest(sorted(candidates, key=lambda pair: distances(pair).min()))
    links = map_in_threads(verify, pairs, "Comparing copies")
    return [link for link in links if link.agreement >= SAME_PIXELS]


def _crops(
    prints: dict[int, Fingerprint], pictures: _Pictures, pairs: list[tuple[int, int]]
) -> list[Link]:
    def verify(pair: tuple[int, int]) -> Link | None:
        matrix = match_keypoints(prints[pair[0]], prints[pair[1]])
        if matrix is None:
            return None
        overlay = overlay_part(pictures.grey(pair[0]), pictures.grey(pair[1]), matrix)
        if overlay.agreement < SAME_PIXELS:
            return Link(*pair, Kind.SCENE, *overlay) if overlay.agreement >= SAME_SCENE else None
        kind = Kind.COPY if min(overlay.shared) >= WHOLE_PICTURE else Kind.OVERLAP
        return Link(*pair, kind, *overlay)

    return list(filter(None, map_in_threads(verify, pairs, "Comparing crops")))
