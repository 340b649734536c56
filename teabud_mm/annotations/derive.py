"""New photos from labelled ones: tiles, and TSF-Net's offline augmentation."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.annotations.records import LabelledImage
from teabud_mm.images.decoding import decode
from teabud_mm.images.geometry import FILL, flip, objects_in_tile, tile_windows
from teabud_mm.instances import Instances

BRIGHTER, DIMMER = 1.3, 0.7
BLUR_AT_640 = 1.0
JPEG_QUALITY = 95


class View(NamedTuple):
    name: str
    pixels: np.ndarray
    objects: Instances


def whole_view(image: LabelledImage) -> View:
    """YOLO files cannot hold ignored regions, so these are painted out around the objects."""
    pixels = decode(image.path, max(image.size_wh))
    if len(image.ignored):
        hidden = np.zeros(pixels.shape[:2], bool)
        for boxes, hide in ((image.ignored.xyxy, True), (image.objects.xyxy, False)):
            for x1, y1, x2, y2 in boxes.round().astype(int):
                hidden[y1:y2, x1:x2] = hide
        pixels[hidden] = FILL
    return View(image.path.stem[:60], pixels, image.objects)


def tiles(view: View, side: int, overlap: float) -> Iterator[View]:
    """Cover the photo with evenly spaced squares that overlap by at least ``overlap``."""
    for window in tile_windows(view.pixels.shape[1::-1], (side, side), overlap).tolist():
        left, top, right, bottom = window
        objects = objects_in_tile(view.objects, window)
        yield View(f"{view.name}_{left}_{top}", view.pixels[top:bottom, left:right], objects)


def augmented(view: View) -> Iterator[View]:
    """Five variants, as in TSF-Net's 3.1.1. It names the flips; the others are from its 3.1.2."""
    name, pixels, objects = view
    yield View(f"{name}_hflip", *flip(pixels, objects, "horizontal"))
    yield View(f"{name}_vflip", *flip(pixels, objects, "vertical"))
    yield View(f"{name}_bright", cv2.convertScaleAbs(pixels, alpha=BRIGHTER), objects)
    yield View(f"{name}_dim", cv2.convertScaleAbs(pixels, alpha=DIMMER), objects)
    sigma = BLUR_AT_640 * max(pixels.shape) / 640
    yield View(f"{name}_blur", cv2.GaussianBlur(pixels, (0, 0), sigma), objects)


def write_view(view: View, root: Path, split: str, prefix: str, comment: bytes) -> Path:
    """Write the photo and its YOLO labels, and return the photo's path from ``root``."""
    name = f"{prefix}_{view.name}"
    for kind in ("images", "labels"):
        (root / kind / split).mkdir(parents=True, exist_ok=True)
    path = Path("images", split, f"{name}.jpg")
    picture = Image.fromarray(cv2.cvtColor(view.pixels, cv2.COLOR_BGR2RGB))
    picture.save(root / path, quality=JPEG_QUALITY, comment=comment)
    labels = format_yolo(view.objects, view.pixels.shape[1::-1])
    (root / "labels" / split / f"{name}.txt").write_text(labels)
    return path
