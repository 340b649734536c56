"""Photo files: finding them, their upright size from the header, and their upright pixels."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from teabud_mm.errors import DataError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")
_END_MARKERS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # JPEG and PNG
FILL = 114  # The grey with which YOLO pads.
# No greens: the boxes are drawn on foliage.
COLOURS = (
    "red",
    "cyan",
    "magenta",
    "orange",
    "yellow",
    "blue",
    "blueviolet",
    "pink",
    "sienna",
    "teal",
)
# A reduced decode keeps this many times the pixels wanted along a side. With none to spare,
# the second averaging blurs small buds, and that costs mAP.
HEADROOM = 2
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")

# EXIF orientation: whether to swap the axes, and then the code for OpenCV's flip.
_UPRIGHT = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


def list_files(folder: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Every such file below ``folder``, in order, but for hidden ones and macOS's leftovers."""
    found, seen, endings = [], set(), tuple(suffixes)
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_unreadable):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        base = Path(parent)
        found += [base / x for x in sorted(files) if x[0] != "." and x.lower().endswith(endings)]
    return found


def _unreadable(error: OSError) -> None:
    raise DataError([f"{error.filename}: {error.strerror}"])


@contextmanager
def _open(file: Path | BinaryIO) -> Iterator[Image.Image]:
    name = file if isinstance(file, Path) else "the photo"
    try:
        with Image.open(file, formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError as error:
        raise DataError([f"{name}: not a {', '.join(_FORMATS)} image"]) from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DataError([f"{name}: {getattr(error, 'strerror', None) or error}"]) from error


def _turn(image: Image.Image) -> tuple[bool, int | None]:
    # Pillow turns a TIFF itself. Its PNG class would decode the pixels to look for EXIF.
    exif = {} if image.format == "TIFF" else Image.Image.getexif(image)
    return _UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1), (False, None))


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


def count_pixels(file: BinaryIO) -> int:
    """From the header alone."""
    with _open(file) as image:
        return image.width * image.height


def fit_size(size_wh: tuple[int, int], frame_wh: tuple[int, int]) -> tuple[int, int]:
    """The size that fills a frame, turned either way.

    The arithmetic is that of MMYOLO's test pipeline, whose rounding can lose a pixel.
    """
    ratio = min(max(frame_wh) / max(size_wh), min(frame_wh) / min(size_wh))
    width, height = (max(int(side * ratio), 1) for side in size_wh)
    return width, height


def fit_long_side(size_wh: tuple[int, int], long_side: int) -> tuple[int, int]:
    return fit_size(size_wh, (long_side, long_side))


def tile_starts(length: int, side: int, overlap: float) -> list[int]:
    """Evenly spaced, so that the tiles cover ``length`` and share at least ``overlap``."""
    room = max(length - side, 0)
    return (
        np.linspace(0, room, math.ceil(room / (side * (1 - overlap))) + 1)
        .round()
        .astype(int)
        .tolist()
    )


def resize(pixels: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """Averages when it shrinks, as MMYOLO's test pipeline does."""
    if pixels.shape[1::-1] == size_wh:
        return pixels
    shrinks = max(pixels.shape[:2]) > max(size_wh)
    return cv2.resize(
        pixels, size_wh, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def decode(path: Path, long_side: int) -> np.ndarray:
    """Return the upright BGR pixels, scaled to ``long_side``."""
    return read_scaled(path, lambda size_wh: fit_long_side(size_wh, long_side))[0]


def read_scaled(
    file: Path | BinaryIO,
    choose_size: Callable[[tuple[int, int]], tuple[int, int]],
    full_decode: bool = False,
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the upright BGR pixels at the size chosen for the photo's own, and that own size.

    Without ``full_decode``, a large JPEG is decoded at the smallest of 1/2, 1/4 and 1/8 scale
    that is still enough.
    """
    with _open(file) as image:
        swap_axes, flip = _turn(image)
        own_wh = image.size[::-1] if swap_axes else image.size
        size_wh = choose_size(own_wh)
        least = (math.ceil(HEADROOM * size_wh[0]), math.ceil(HEADROOM * size_wh[1]))
        reduced = not full_decode and image.draft(None, least[::-1] if swap_axes else least)
        # The reduced picture is rounded up to whole pixels; draft() says how much of it counts.
        width, height = reduced[1][2:] if reduced else image.size
        if image.mode.startswith("I;16"):
            pixels = cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2RGB)
        elif image.mode in ("I", "F"):
            raise ValueError("32-bit pixels have no fixed range; save the image with 8 or 16 bits")
        else:
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    pixels = pixels[: max(round(height), 1), : max(round(width), 1)]
    if swap_axes:
        pixels = cv2.transpose(pixels)
    if flip is not None:
        pixels = cv2.flip(pixels, flip)
    return cv2.cvtColor(resize(pixels, size_wh), cv2.COLOR_RGB2BGR), own_wh
