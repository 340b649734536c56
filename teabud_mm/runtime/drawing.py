"""Boxes on a picture, for people to look at."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ImageColor

from teabud_mm.images.colours import COLOURS
from teabud_mm.images.decoding import read_scaled
from teabud_mm.images.geometry import fit_long_side, resize
from teabud_mm.runtime.results import Result

LEGIBLE_BOX = 24  # Pixels. A narrower box would be hidden by its caption.


def preview(picture: Path | BinaryIO | np.ndarray, long_side: int) -> np.ndarray:
    """Return a BGR copy of the picture that is no larger than ``long_side``."""

    def shrunk(size_wh: tuple[int, int]) -> tuple[int, int]:
        return fit_long_side(size_wh, min(long_side, max(size_wh)))

    if isinstance(picture, np.ndarray):
        return resize(picture, shrunk((picture.shape[1], picture.shape[0]))).copy()
    return read_scaled(picture, shrunk)[0]


def draw(pixels: np.ndarray, result: Result, classes: Sequence[str]) -> np.ndarray:
    """Draws on ``pixels``, which show the result's photo at any scale."""
    scale = np.tile(np.divide(pixels.shape[1::-1], result.size_wh), 2)
    weight = max(round(max(pixels.shape) / 800), 1)
    corners = (result.xyxy * scale).round().astype(int).tolist()
    rows = zip(corners, result.scores.tolist(), result.class_id.tolist(), strict=True)
    for (left, top, right, bottom), confidence, class_id in reversed(list(rows)):
        colour = ImageColor.getrgb(COLOURS[class_id % len(COLOURS)])[::-1]
        cv2.rectangle(pixels, (left, top), (right, bottom), colour, weight)
        if right - left >= LEGIBLE_BOX:
            # OpenCV's font has only ASCII.
            name = classes[class_id] if classes[class_id].isascii() else f"#{class_id}"
            caption = f"{name} {confidence:.2f}" if len(classes) > 1 else f"{confidence:.2f}"
            _write(pixels, caption, (left, max(top - 3, 10 * weight)), 0.2 + 0.15 * weight)
    _write(pixels, f"{len(result)} found", (6 * weight, 18 * weight), 0.55 * weight)
    return pixels


def _write(pixels: np.ndarray, text: str, corner: tuple[int, int], size: float) -> None:
    for colour, stroke in (((0, 0, 0), round(size + 2.5)), ((255, 255, 255), round(size + 0.5))):
        cv2.putText(
            pixels, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, colour, stroke, cv2.LINE_AA
        )
