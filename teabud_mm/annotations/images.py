"""Photo files: their upright size from the header, and their upright pixels."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from teabud_mm.errors import DataError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")
_END_MARKERS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # JPEG and PNG
FILL = 114  # The grey with which YOLO pads.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")

# EXIF orientation: whether to swap the axes, and then the steps along rows and columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError as error:
        raise DataError([f"{path}: not a {', '.join(_FORMATS)} image"]) from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DataError([f"{path}: {getattr(error, 'strerror', None) or error}"]) from error


def _turn(image: Image.Image) -> tuple[bool, int, int]:
    # Pillow turns a TIFF itself. Its PNG class would decode the pixels to look for EXIF.
    exif = {} if image.format == "TIFF" else Image.Image.getexif(image)
    return _UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1), (False, 1, 1))


def read_size(path: Path) -> tuple[int, int]:
    """Return the upright width and height, and refuse a file that is cut short.

    Only a file that does not end as JPEG and PNG do is decoded to find out.
    """
    with _open(path) as image, path.open("rb") as file:
        width, height = image.size
        file.seek(-8, os.SEEK_END)
        if not file.read().endswith(_END_MARKERS):
            image.draft(None, (1, 1))
            image.load()
        return (height, width) if _turn(image)[0] else (width, height)


def fit_long_side(size_wh: tuple[int, int], long_side: int) -> tuple[int, int]:
    width, height = (max(round(side * long_side / max(size_wh)), 1) for side in size_wh)
    return width, height


def resize(pixels: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """Averages when it shrinks, as MMYOLO's test pipeline does."""
    shrinks = max(pixels.shape[:2]) > max(size_wh)
    return cv2.resize(
        pixels, size_wh, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def decode(path: Path, long_side: int) -> np.ndarray:
    """Return the upright BGR pixels, scaled to ``long_side``.

    A large JPEG is decoded at the smallest of 1/2, 1/4 and 1/8 scale that is still enough.
    """
    with _open(path) as image:
        swap_axes, row_step, column_step = _turn(image)
        size_wh = fit_long_side(image.size, long_side)
        # The reduced picture is rounded up to whole pixels; draft() says how much of it counts.
        _, (_, _, width, height) = image.draft(None, size_wh) or (None, (0, 0, *image.size))
        if image.mode.startswith("I;16"):
            pixels = cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2RGB)
        elif image.mode in ("I", "F"):
            raise ValueError("32-bit pixels have no fixed range; save the image with 8 or 16 bits")
        else:
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    pixels = pixels[: max(round(height), 1), : max(round(width), 1)]
    pixels = resize(pixels, size_wh)
    if swap_axes:
        pixels = pixels.swapaxes(0, 1)
    return cv2.cvtColor(pixels[::row_step, ::column_step], cv2.COLOR_RGB2BGR)
