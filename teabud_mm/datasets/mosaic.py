"""The reference recipe's mosaic, affine and flip, drawn straight at output size.

The reference pastes four photos on a canvas of twice the size and warps that. Its warp only
scales and shifts, so each photo lands in an upright rectangle, and one resize of the part
that stays visible gives the same picture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from teabud_mm.datasets.sample import get_objects, set_objects
from teabud_mm.errors import ConfigError
from teabud_mm.images.geometry import FILL, fit_long_side, flip, resize
from teabud_mm.instances import Instances, concatenate, scale_and_shift
from teabud_mm.registry import TRANSFORMS

MIN_SIDE = 2
MAX_ASPECT = 100
MIN_VISIBLE_AREA = 0.1


@TRANSFORMS.register_module()
class MosaicAffine(BaseTransform):
    """Make a square training sample from a :class:`PhotoDataset` photo and three partners.

    It reads and writes ``img``, ``gt_bboxes`` and ``gt_bboxes_labels``, so stock transforms may
    come before and after it. Those before it are applied to the partners too. It also reads
    ``rng``, ``mosaic`` and ``dataset``, and fills in ``hsv_gains``.

    Args:
        scale: The zoom is drawn from 1 - scale to 1 + scale.
        translate: The largest shift, as a fraction of the output's side.
        flip: Probability of a horizontal flip.
        hsv: Hue, saturation and value are each multiplied by 1 plus or minus this. The gains
            are drawn here and applied on the model's device, by ``ColourJitterPreprocessor``.
        mosaic: Probability of a mosaic, while the schedule allows one. Otherwise the photo is
            letterboxed alone.
        turn: Also flip vertically and diagonally, so that all eight orientations are as likely.
        cast: Each colour channel is multiplied by 1 plus or minus this, as by a white balance.

    Example:
        >>> pipeline = [dict(type="teabud_mm.MosaicAffine", scale=0.25, turn=True)]
    """

    def __init__(
        self,
        scale: float = 0.5,
        translate: float = 0.1,
        flip: float = 0.5,
        hsv: Sequence[float] = (0.015, 0.7, 0.4),
        mosaic: float = 1.0,
        turn: bool = False,
        cast: float = 0,
    ) -> None:
        if not 0 <= scale < 1:
            raise ConfigError(f"scale must be at least 0 and below 1, not {scale}")
        self.scale = scale
        self.translate = translate
        self.flip = flip
        self.hsv = np.array(hsv)
        self.mosaic = mosaic
        self.turn = turn
        self.cast = cast

    def transform(self, results: dict) -> dict:
        rng, dataset = results["rng"], results["dataset"]
        side = dataset.imgsz
        photo = _as_photo(results, side)
        if results["mosaic"] and rng.random() < self.mosaic:
            # A step before this one may reject a photo. Then the first stands in for it.
            loaded = [
                dataset.load(index, self) for index in rng.integers(len(dataset), size=3).tolist()
            ]
            partners = [_as_photo(partner, side) if partner else photo for partner in loaded]
            centre_xy = rng.integers(side // 2, side * 3 // 2, 2).tolist()
            tiles, canvas = around_centre([photo, *partners], *centre_xy), 2 * side
        else:
            height, width = photo.pixels.shape[:2]
            tiles, canvas = [(photo, (side - width) // 2, (side - height) // 2)], side
        zoom = rng.uniform(1 - self.scale, 1 + self.scale)
        middle_xy = rng.uniform(0.5 - self.translate, 0.5 + self.translate, 2) * side
        image, objects = render(tiles, canvas, zoom, middle_xy.tolist(), side)
        if rng.random() < self.flip:
            image, objects = flip(image, objects, "horizontal", reuse=True)
        results["hsv_gains"][:] = 1 + rng.uniform(-1, 1, 3) * self.hsv
        for direction in ("vertical", "diagonal") if self.turn else ():
            if rng.random() < 0.5:
                image, objects = flip(image, objects, direction, reuse=True)
        if self.cast:
            balance = 1 + rng.uniform(-1, 1, 3) * self.cast
            cv2.multiply(image, np.append(balance, 1), image)  # OpenCV's scalars have four parts.
        set_objects(results, objects)
        results.update(img=image, img_shape=(side, side))
        return results


class Photo(NamedTuple):
    pixels: np.ndarray
    objects: Instances


def _as_photo(sample: dict, side: int) -> Photo:
    """A photo that a stock step has loaded at its full size is shrunk to fit."""
    pixels = sample["img"]
    objects = sample.pop("objects") if "objects" in sample else get_objects(sample)
    if max(size_wh := pixels.shape[1::-1]) > side:
        pixels = resize(pixels, fit_long_side(size_wh, side))
        objects = objects.transform(scale_and_shift(np.divide(pixels.shape[1::-1], size_wh)))
    return Photo(pixels, objects)


Tile = tuple[Photo, int, int]  # A photo, and its left and top on the canvas.


def around_centre(photos: Sequence[Photo], x: int, y: int) -> list[Tile]:
    """Place four photos so that they meet at (x, y), in reading order."""
    return [
        (
            photo,
            x if index % 2 else x - photo.pixels.shape[1],
            y if index // 2 else y - photo.pixels.shape[0],
        )
        for index, photo in enumerate(photos)
    ]


def render(
    tiles: Sequence[Tile], canvas: int, zoom: float, middle_xy: Sequence[float], side: int
) -> tuple[np.ndarray, Instances]:
    """Draw the canvas zoomed, with its middle at ``middle_xy``."""
    image = np.full((side, side, 3), FILL, np.uint8)
    origin_x, origin_y = (middle - zoom * canvas / 2 for middle in middle_xy)
    parts = []
    for photo, left, top in tiles:
        height, width = photo.pixels.shape[:2]
        across = _visible_span(left, width, canvas, zoom, origin_x, side)
        down = _visible_span(top, height, canvas, zoom, origin_y, side)
        if across is None or down is None:
            continue
        (from_x, to_x), (from_y, to_y) = across, down
        source, target = photo.pixels[from_y, from_x], image[to_y, to_x]
        cv2.resize(source, target.shape[1::-1], target)

        # The spans are whole pixels, so the boxes follow the resize that was made, not `zoom`.
        zoom_x, zoom_y = target.shape[1] / source.shape[1], target.shape[0] / source.shape[0]
        shift_xy = to_x.start - zoom_x * from_x.start, to_y.start - zoom_y * from_y.start
        on_canvas = photo.objects.clip(canvas - left, canvas - top, -left, -top)
        parts.append(on_canvas.transform(scale_and_shift((zoom_x, zoom_y), shift_xy)))

    whole = concatenate(parts)
    objects = whole.clip(side, side)
    size = objects.wh
    survives = (
        (size.min(1) > MIN_SIDE)
        & (size.max(1) < MAX_ASPECT * size.min(1))
        & (size.prod(1) > MIN_VISIBLE_AREA * whole.wh.prod(1))
    )
    return image, objects[survives]


def _visible_span(
    start: int, length: int, canvas: int, zoom: float, origin: float, side: int
) -> tuple[slice, slice] | None:
    """Along one axis: the pixels of a photo that reach the output, and where they land."""
    low = max(start, 0, -origin / zoom)
    high = min(start + length, canvas, (side - origin) / zoom)
    source = slice(round(low) - start, round(high) - start)
    target = slice(round(low * zoom + origin), round(high * zoom + origin))
    return (source, target) if source.start < source.stop and target.start < target.stop else None
