"""New photos from labelled ones: tiles, and TSF-Net's offline augmentation."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.annotations.records import LabelledImage
from teabud_mm.images import FILL, decode, tile_starts

MIN_VISIBLE = 0.25
BRIGHTER, DIMMER = 1.3, 0.7
BLUR_AT_640 = 1.0
JPEG_QUALITY = 95


class View(NamedTuple):
    name: str
    pixels: np.ndarray
    xyxy: np.ndarray
    class_id: np.ndarray


def whole_view(image: LabelledImage) -> View:
    """YOLO files cannot hold ignored regions, so these are painted out around the objects."""
    pixels = decode(image.path, max(image.size_wh))
    if len(image.ignored_xyxy):
        hidden = np.zeros(pixels.shape[:2], bool)
        for boxes, hide in ((image.ignored_xyxy, True), (image.xyxy, False)):
            for x1, y1, x2, y2 in boxes.round().astype(int):
                hidden[y1:y2, x1:x2] = hide
        pixels[hidden] = FILL
    return View(image.path.stem[:60], pixels, image.xyxy, image.class_id)


def tiles(view: View, side: int, overlap: float) -> Iterator[View]:
    """Cover the photo with evenly spaced squares that overlap by at least ``overlap``."""
    height, width = view.pixels.shape[:2]
    areas = (view.xyxy[:, 2:] - view.xyxy[:, :2]).prod(1)
    for top, left in product(tile_starts(height, side, overlap), tile_starts(width, side, overlap)):
        pixels = view.pixels[top : top + side, left : left + side]
        xyxy = (view.xyxy - (left, top) * 2).clip(0, pixels.shape[1::-1] * 2)
        kept = (xyxy[:, 2:] - xyxy[:, :2]).prod(1) >= MIN_VISIBLE * np.minimum(areas, side * side)
        yield View(f"{view.name}_{left}_{top}", pixels, xyxy[kept], view.class_id[kept])


def augmented(view: View) -> Iterator[View]:
    """Five variants, as in TSF-Net's 3.1.1. It names the flips; the others are from its 3.1.2."""
    name, pixels, xyxy, class_id = view
    height, width = pixels.shape[:2]
    mirrored = xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
    upside_down = xyxy[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, height, 0, height)
    yield View(f"{name}_hflip", cv2.flip(pixels, 1), mirrored, class_id)
    yield View(f"{name}_vflip", cv2.flip(pixels, 0), upside_down, class_id)
    yield View(f"{name}_bright", cv2.convertScaleAbs(pixels, alpha=BRIGHTER), xyxy, class_id)
    yield View(f"{name}_dim", cv2.convertScaleAbs(pixels, alpha=DIMMER), xyxy, class_id)
    sigma = BLUR_AT_640 * max(height, width) / 640
    yield View(f"{name}_blur", cv2.GaussianBlur(pixels, (0, 0), sigma), xyxy, class_id)


def write_view(view: View, root: Path, split: str, prefix: str) -> Path:
    """Write the photo and its YOLO labels, and return the photo's path from ``root``."""
    name = f"{prefix}_{view.name}"
    for kind in ("images", "labels"):
        (root / kind / split).mkdir(parents=True, exist_ok=True)
    path = Path("images", split, f"{name}.jpg")
    encoded = cv2.imencode(".jpg", view.pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    (root / path).write_bytes(encoded.data)
    labels = format_yolo(view.class_id.tolist(), view.xyxy.tolist(), view.pixels.shape[1::-1])
    (root / "labels" / split / f"{name}.txt").write_text(labels)
    return path
