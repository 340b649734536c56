"""Scaling, tiling and flipping pictures."""

import math
from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from teabud_mm.instances import Instances, scale_and_shift

FILL = 114  # This is the grey with which YOLO pads.
TILE_OVERLAP = 0.2
MIN_VISIBLE = 0.25  # A tile keeps a box of which this share lies inside.


def fit_size(size_wh: tuple[int, int], frame_wh: tuple[int, int]) -> tuple[int, int]:
    """Return the largest size of the same shape that fits the frame, or the turned frame.

    The arithmetic is that of MMYOLO's test pipeline, whose rounding can lose a pixel.
    """
    ratio = min(max(frame_wh) / max(size_wh), min(frame_wh) / min(size_wh))
    width, height = (max(int(side * ratio), 1) for side in size_wh)
    return width, height


def fit_long_side(size_wh: tuple[int, int], long_side: int) -> tuple[int, int]:
    return fit_size(size_wh, (long_side, long_side))


def tile_windows(size_wh: Sequence[int], tile_wh: Sequence[int], overlap: float) -> np.ndarray:
    """Return the xyxy of evenly spaced tiles that cover a picture with at least ``overlap``."""
    starts = (_tile_starts(*sides, overlap) for sides in zip(size_wh, tile_wh, strict=True))
    corners = np.array(list(product(*starts)))
    return np.hstack([corners, np.minimum(corners + tile_wh, size_wh)])


def objects_in_tile(objects: Instances, window: Sequence[int]) -> Instances:
    """Return the objects of which enough lies in the tile, in the tile's own pixels."""
    left, top, right, bottom = window
    size_wh = (right - left, bottom - top)
    inside = objects.transform(scale_and_shift((1, 1), (-left, -top))).clip(*size_wh)
    if (points := inside.keypoints) is not None:
        points[((points[..., :2] < 0) | (points[..., :2] > size_wh)).any(2)] = 0
    return inside[
        inside.wh.prod(1) >= MIN_VISIBLE * np.minimum(objects.wh.prod(1), math.prod(size_wh))
    ]


def _tile_starts(length: int, side: int, overlap: float) -> list[int]:
    room = max(length - side, 0)
    steps = math.ceil(room / (side * (1 - overlap)))
    return np.linspace(0, room, steps + 1).round().astype(int).tolist()


def resize(pixels: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """Resize, and average the pixels when shrinking, as MMYOLO's test pipeline does."""
    if pixels.shape[1::-1] == size_wh:
        return pixels
    shrinks = max(pixels.shape[:2]) > max(size_wh)
    return cv2.resize(
        pixels, size_wh, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def flip(
    pixels: np.ndarray, objects: Instances, direction: str, reuse: bool = False
) -> tuple[np.ndarray, Instances]:
    """Flip a picture with its objects. The direction is horizontal, vertical or diagonal.

    With ``reuse``, the given pixels may be overwritten, which is faster.
    """
    height, width = pixels.shape[:2]
    out = pixels if reuse else None
    if direction == "horizontal":
        return cv2.flip(pixels, 1, out), objects.transform(scale_and_shift((-1, 1), (width, 0)))
    if direction == "vertical":
        return cv2.flip(pixels, 0, out), objects.transform(scale_and_shift((1, -1), (0, height)))
    return cv2.transpose(pixels), objects.transform(np.array([[0, 1, 0], [1, 0, 0]]))
