"""From a photo to the network's input, and from the network's boxes back to the photo."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from teabud_mm.images.decoding import read_scaled
from teabud_mm.images.geometry import FILL, fit_size, resize
from teabud_mm.instances import Instances, scale_and_shift


@dataclass(frozen=True)
class Placement:
    """Where a photo lies in the network's input."""

    photo_wh: tuple[int, int]
    scale_xy: tuple[float, float]
    offset_xy: tuple[int, int]

    def to_photo(self, found: Instances) -> Instances:
        scale_xy = np.divide(1, self.scale_xy)
        back = scale_and_shift(scale_xy, -scale_xy * self.offset_xy)
        return found.transform(back).clip(*self.photo_wh)


def read_letterboxed(
    file: Path | BinaryIO, frame_wh: tuple[int, int], full_decode: bool = False
) -> tuple[np.ndarray, Placement]:
    pixels, photo_wh = read_scaled(file, lambda size_wh: fit_size(size_wh, frame_wh), full_decode)
    return letterbox(pixels, frame_wh, photo_wh)


def letterbox(
    pixels: np.ndarray, frame_wh: tuple[int, int], photo_wh: tuple[int, int] | None = None
) -> tuple[np.ndarray, Placement]:
    """Centre a photo on a grey frame, pixel for pixel as MMYOLO's test pipeline does.

    ``photo_wh`` is the photo's own size, if ``pixels`` were scaled while they were decoded.
    """
    photo_wh = photo_wh or (pixels.shape[1], pixels.shape[0])
    width, height = fit_size(photo_wh, frame_wh)
    pixels = resize(pixels, (width, height))
    ratio = min(frame_wh[0] / width, frame_wh[1] / height)
    if ratio < 1:  # An upright photo on a wide frame, or the reverse.
        width, height = max(round(width * ratio), 1), max(round(height * ratio), 1)
        pixels = cv2.resize(pixels, (width, height))
    framed, offset_xy = pad(pixels, frame_wh)
    return framed, Placement(photo_wh, (width / photo_wh[0], height / photo_wh[1]), offset_xy)


def pad(pixels: np.ndarray, frame_wh: tuple[int, int]) -> tuple[np.ndarray, tuple[int, int]]:
    spare_x, spare_y = frame_wh[0] - pixels.shape[1], frame_wh[1] - pixels.shape[0]
    left, top = spare_x // 2, spare_y // 2
    borders = (top, spare_y - top, left, spare_x - left)
    return cv2.copyMakeBorder(pixels, *borders, cv2.BORDER_CONSTANT, value=(FILL,) * 3), (left, top)
