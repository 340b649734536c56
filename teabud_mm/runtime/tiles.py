"""Cutting a large photo into overlapping tiles, and joining what was found in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from teabud_mm.errors import ConfigError
from teabud_mm.images.geometry import TILE_OVERLAP, tile_windows
from teabud_mm.instances import Instances, concatenate
from teabud_mm.runtime.letterbox import Placement, pad

SCALES = (0.05, 2.0)
OVERLAPS = (0.05, 0.5)
SAME_OBJECT = 0.5  # The IoU of two tiles' boxes, within the area that both tiles see.
EDGE = 0.015  # A box this near a seam, as a share of the tile, may be cut off by it.


@dataclass(frozen=True)
class Tiling:
    """How to cover a photo with tiles of the model's input size.

    Args:
        scale: The photo is first resized by this factor. By default it is the one that the
            model trained at, or 1.
        overlap: The least share of a side that neighbouring tiles have in common.

    Example:
        >>> detector = Detector("bundle", tiling=Tiling(scale=0.5))
    """

    scale: float | None = None
    overlap: float = TILE_OVERLAP

    def __post_init__(self) -> None:
        for value, (low, high) in ((self.scale, SCALES), (self.overlap, OVERLAPS)):
            if value is not None and not low <= value <= high:
                raise ConfigError(f"{self} needs a scale in {SCALES} and an overlap in {OVERLAPS}")

    def scaled(self, size_wh: tuple[int, int]) -> tuple[int, int]:
        scale = self.scale or 1
        return max(round(size_wh[0] * scale), 1), max(round(size_wh[1] * scale), 1)

    def windows(self, size_wh: tuple[int, int], tile_wh: tuple[int, int]) -> np.ndarray:
        """Return the xyxy of each tile."""
        return tile_windows(size_wh, tile_wh, self.overlap)


def tiling_for(trained_scale: float | None, asked: Tiling | Literal[False] | None) -> Tiling | None:
    """Return the tiling that was ``asked`` for, with the model's own scale as the default."""
    if asked is False or not (asked or trained_scale):
        return None
    tiling = asked or Tiling()
    return replace(tiling, scale=tiling.scale or trained_scale or 1.0)


def cut(
    pixels: np.ndarray, window: np.ndarray, tile_wh: tuple[int, int]
) -> tuple[np.ndarray, Placement]:
    left, top, right, bottom = window
    tile, offset_xy = pad(pixels[top:bottom, left:right], tile_wh)
    return tile, Placement((right - left, bottom - top), (1, 1), offset_xy)


def merge_tiles(
    per_tile: Sequence[Instances], windows: np.ndarray, per_class: bool = False
) -> Instances:
    """Return one box for each object, from boxes in their tiles' own pixels.

    Boxes are matched between tiles and never within one, so that neighbours both survive.
    An object gets its most confident whole box, or else the extent of its pieces.
    """
    found = concatenate(per_tile)
    tile = np.repeat(np.arange(len(windows)), list(map(len, per_tile)))
    order = np.argsort(-found.scores, kind="stable")
    found, tile = found[order], tile[order]
    found = replace(found, xyxy=found.xyxy + np.tile(windows[tile, :2], 2).astype(np.float32))

    interiors = _interiors(windows)
    whole = _inside(found.xyxy, interiors[tile])
    owner = _objects(tile, _matches(found, tile, windows, per_class))
    xyxy = found.xyxy.copy()
    np.minimum.at(xyxy[:, :2], owner, found.xyxy[:, :2])
    np.maximum.at(xyxy[:, 2:], owner, found.xyxy[:, 2:])
    # If a cut piece lies well inside another tile, which found nothing there, drop the piece.
    keep = owner == np.arange(len(found))
    pieces = np.flatnonzero(keep & ~whole)
    for interior in interiors:
        keep[pieces[_inside(xyxy[pieces], interior)]] = False
    wholes = np.flatnonzero(whole)
    best_whole = wholes[np.unique(owner[wholes], return_index=True)[1]]
    keep[owner[best_whole]] = False
    keep[best_whole], xyxy[best_whole] = True, found.xyxy[best_whole]
    return replace(found, xyxy=xyxy)[keep]


def _interiors(windows: np.ndarray) -> np.ndarray:
    """Return each window without the strips along its seams. The photo's own border is no seam."""
    border = np.concatenate([windows[:, :2].min(0), windows[:, 2:].max(0)])
    margin = np.maximum(EDGE * np.tile(windows[:, 2:] - windows[:, :2], 2), 2)
    return windows + np.where(windows == border, -np.inf, margin) * (1, 1, -1, -1)


def _inside(xyxy: np.ndarray, region: np.ndarray) -> np.ndarray:
    return ((xyxy[:, :2] > region[..., :2]) & (xyxy[:, 2:] < region[..., 2:])).all(1)


def _common(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], -1
    )


def _area(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[..., 2] - xyxy[..., 0]).clip(0) * (xyxy[..., 3] - xyxy[..., 1]).clip(0)


def _matches(
    found: Instances, tile: np.ndarray, windows: np.ndarray, per_class: bool
) -> list[tuple[int, int]]:
    """List pairs of boxes from two tiles that may show one object, the likeliest first."""
    members = np.split(np.argsort(tile), np.bincount(tile, minlength=len(windows)).cumsum())
    scored: list[tuple[float, int, int]] = []
    for first, window in enumerate(windows):
        seams = _common(window, windows)
        for second in np.flatnonzero(_area(seams[:first])):
            a, b = (
                own[_area(_common(found.xyxy[own], seams[second])) > 0]
                for own in (members[first], members[second])
            )
            seen_a, seen_b = (_common(found.xyxy[own], seams[second]) for own in (a, b))
            shared = _area(_common(seen_a[:, None], seen_b))
            iou = shared / (_area(seen_a)[:, None] + _area(seen_b) - shared)
            same = iou > SAME_OBJECT
            if per_class:
                same &= found.class_id[a, None] == found.class_id[b]
            rows, columns = same.nonzero()
            a, b = a[rows], b[columns]
            # The scores weigh in, so that a faint box cannot take a confident box's partner.
            weight = iou[same] * np.minimum(found.scores[a], found.scores[b])
            scored += zip((-weight).tolist(), a.tolist(), b.tolist(), strict=True)
    return [(a, b) for _, a, b in sorted(scored)]


def _objects(tile: np.ndarray, matches: list[tuple[int, int]]) -> np.ndarray:
    """Return the first box of each box's object. An object has at most one box in a tile."""
    owner = list(range(len(tile)))
    boxes = [{own: index} for index, own in enumerate(tile.tolist())]
    for a, b in matches:
        first, second = sorted((owner[a], owner[b]))
        if boxes[first].keys().isdisjoint(boxes[second]):
            boxes[first].update(boxes[second])
            for index in boxes[second].values():
                owner[index] = first
    return np.array(owner, int)
