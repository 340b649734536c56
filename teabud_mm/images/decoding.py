"""Reading a photo: its upright size from the header, and its upright pixels."""

import math
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from teabud_mm.errors import DataError
from teabud_mm.images.finding import UNREADABLE_SUFFIXES
from teabud_mm.images.geometry import fit_long_side, resize

_END_MARKERS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # JPEG and PNG
# A reduced decode keeps this many times the pixels wanted along a side. With none to spare,
# the second averaging blurs small buds, and that costs mAP.
HEADROOM = 2
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "HEIF")
_DECODER_ERRORS = (
    OSError,
    EOFError,
    SyntaxError,
    ValueError,
    RuntimeError,
    Image.DecompressionBombError,
)

# For each EXIF orientation: whether to swap the axes, and then the code for OpenCV's flip.
_UPRIGHT = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


def _open_heif(*arguments: Any) -> Any:
    import pillow_heif  # It is imported late, because that would slow every command's start.

    return pillow_heif.HeifImageFile(*arguments)


Image.register_open("HEIF", _open_heif, lambda head: head[4:8] == b"ftyp")


@contextmanager
def _open(file: Path | BinaryIO) -> Iterator[Image.Image]:
    name = file if isinstance(file, Path) else "the photo"
    # Many RAW files are TIFFs, of which Pillow would read only the small preview.
    if isinstance(file, Path) and file.suffix.lower() in UNREADABLE_SUFFIXES:
        raise DataError([f"{file}: {file.suffix} pictures cannot be read; save it as a JPEG"])
    try:
        with Image.open(file, formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError as error:
        raise DataError([f"{name}: not a {', '.join(_FORMATS)} image"]) from error
    except _DECODER_ERRORS as error:
        raise DataError([f"{name}: {getattr(error, 'strerror', None) or error}"]) from error


def _turn(image: Image.Image) -> tuple[bool, int | None]:
    # Pillow turns a TIFF itself. Its PNG class would decode the pixels to look for EXIF.
    try:
        exif = {} if image.format == "TIFF" else Image.Image.getexif(image)
        return _UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1), (False, None))
    except (struct.error, *_DECODER_ERRORS):  # Viewers show a photo with broken EXIF unturned.
        return False, None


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


def read_comment(path: Path) -> bytes:
    """Return a JPEG's comment, from the header alone."""
    with _open(path) as image:
        comment = image.info.get("comment")
        return comment if isinstance(comment, bytes) else b""


def count_pixels(file: BinaryIO) -> int:
    """Read the number of pixels from the header alone."""
    with _open(file) as image:
        return image.width * image.height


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
        swap_axes, flip_code = _turn(image)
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
    if flip_code is not None:
        pixels = cv2.flip(pixels, flip_code)
    return cv2.cvtColor(resize(pixels, size_wh), cv2.COLOR_RGB2BGR), own_wh
