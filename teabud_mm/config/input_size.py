"""The model's input size: checking it, and choosing it or tiles from the labels."""

import math
from collections.abc import Sequence

import numpy as np
from mmengine import Config

from teabud_mm.annotations import LabelledImage, LabelledSet
from teabud_mm.errors import UserError
from teabud_mm.runtime.tiles import SCALES

DEFAULT_IMGSZ = 640
MAX_IMGSZ = 8192
# On tea, mAP50 rose steeply until the median shoot had about 40 px, and a little more up to 60.
WANTED_SIDE = 56
LARGEST_CHOSEN = 1280  # Above this size, tiles take less memory.


def check_imgsz(imgsz: object) -> None:
    if not isinstance(imgsz, int) or imgsz % 32 or not 64 <= imgsz <= MAX_IMGSZ:
        raise UserError(
            f"the image size must be a multiple of 32 from 64 to {MAX_IMGSZ}, not {imgsz}"
        )


def input_side(cfg: Config) -> int:
    return cfg.imgsz or DEFAULT_IMGSZ


def largest_box(cfg: Config) -> float:
    """Return the longest side, in input pixels, of a box that the model can draw."""
    head = cfg.model.bbox_head.head_module
    if not head.type.endswith(("YOLO11HeadModule", "YOLOv8HeadModule")):
        return math.inf
    # Each side is at most reg_max - 1 cells away from the cell that predicts it.
    return 2 * (head.get("reg_max", 16) - 1) * max(head.featmap_strides)


def choose_size(cfg: Config, labelled: LabelledSet, train: Sequence[LabelledImage]) -> str:
    """Set ``imgsz``, and perhaps ``tile_scale``, so that an object gets enough pixels."""
    sides = np.concatenate([np.sqrt(x.objects.wh.prod(1)) for x in train])
    photo_sides = np.repeat([max(x.size_wh) for x in train], [len(x.objects) for x in train])
    share, own = np.median(sides / photo_sides), np.median(photo_sides)
    # Enlarging a photo adds no detail, and no label may outgrow the model.
    wanted = min(max(WANTED_SIDE / share, DEFAULT_IMGSZ), own)
    fitting = largest_box(cfg) / _longest_labels(labelled.images, 1, None).max()
    can_tile = cfg.model.bbox_head.head_module.type.startswith("teabud_mm.")
    if min(wanted, fitting) > LARGEST_CHOSEN and can_tile:
        cfg.imgsz = DEFAULT_IMGSZ
        limit = min(largest_box(cfg), DEFAULT_IMGSZ) / _longest_labels(labelled.images, 1, 1).max()
        cfg.tile_scale = max(
            min(round(float(wanted / own), 2), math.floor(100 * limit) / 100), SCALES[0]
        )
        choice, pixels = (
            f"tiles of {cfg.imgsz} px at scale {cfg.tile_scale}",
            np.median(sides) * cfg.tile_scale,
        )
    else:
        cfg.imgsz = max(int(min(wanted + 16, fitting, LARGEST_CHOSEN)) // 32 * 32, 64)
        choice, pixels = f"an input of {cfg.imgsz} px", share * cfg.imgsz
    return (
        f"Chose {choice} from the labels, which gives the median object {pixels:.0f} px; "
        "--imgsz overrides it"
    )


def check_box_sizes(cfg: Config, images: Sequence[LabelledImage]) -> None:
    limit, longest = largest_box(cfg), _longest_labels(images, cfg.imgsz, cfg.tile_scale)
    if too_large := int((longest.clip(max=cfg.imgsz) > limit + 0.5).sum()):
        shrink = (limit + 0.5) / longest.max()
        models = "yolo11n, yolo_lmtb or teabud_large, which draw up to 960 px; or " * int(
            longest.max() <= 960
        )
        smaller = (
            f"tile_scale={cfg.tile_scale * shrink:.2f}"
            if cfg.tile_scale
            else f"--imgsz {int(cfg.imgsz * shrink) // 32 * 32}"
        )
        raise UserError(
            f"this model cannot draw a box over {limit} px, but at --imgsz {cfg.imgsz} "
            f"{too_large} photo(s) have a larger label, up to {longest.max():.0f} px in "
            f"{images[int(longest.argmax())].path}. Train {models}with {smaller} or less"
        )


def _longest_labels(
    images: Sequence[LabelledImage], imgsz: int, tile_scale: float | None
) -> np.ndarray:
    """Return the longest side of any label in each photo, in input pixels."""
    return np.array(
        [x.objects.wh.max(initial=0) * (tile_scale or imgsz / max(x.size_wh)) for x in images]
    )
