"""A synthetic tea canopy: pale, slim buds among darker leaves. For the demo, not for research."""

from pathlib import Path

import cv2
import numpy as np

from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.instances import Instances

LEAVES = 110
# Value ranges of hue, saturation and brightness, in OpenCV's units.
LEAF_HSV = ((42, 130, 35), (70, 230, 150))
BUD_HSV = ((28, 110, 175), (42, 200, 245))


def write_synthetic_set(root: Path, sizes: dict[str, int], side: int, seed: int = 0) -> Path:
    """Write ``sizes[split]`` images with YOLO labels under ``root``; return the data.yaml."""
    rng = np.random.default_rng(seed)
    for split, count in sizes.items():
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            image, xyxy = draw_canopy(rng, side)
            name = f"synthetic_{index:04d}"
            (root / "images" / split / f"{name}.jpg").write_bytes(
                cv2.imencode(".jpg", image)[1].data
            )
            labels = format_yolo(Instances(xyxy, np.zeros(len(xyxy), int)), (side, side))
            (root / "labels" / split / f"{name}.txt").write_text(labels)
    lines = [f"{split}: images/{split}" for split in sizes]
    (root / "data.yaml").write_text("\n".join([*lines, "names: [synthetic bud]\n"]))
    return root / "data.yaml"


def draw_canopy(rng: np.random.Generator, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a square BGR image and its buds' boxes."""
    hsv = np.full((side, side, 3), (55, 180, 22), np.uint8)
    for _ in range(LEAVES):
        centre, length = rng.uniform(0, side, 2), rng.uniform(0.18, 0.34) * side
        _draw_blade(hsv, rng, centre, length, slimness=0.24, colours=LEAF_HSV)
    # One bud at most in each square of a grid, so that none hides another.
    boxes = []
    for square in rng.choice(16, rng.integers(4, 11), replace=False):
        centre = (np.array(divmod(square, 4)) + rng.uniform(0.3, 0.7, 2)) * side / 4
        length = rng.uniform(0.13, 0.22) * side
        outline = _draw_blade(hsv, rng, centre, length, slimness=0.2, colours=BUD_HSV)
        boxes.append([*outline.min(0), *outline.max(0) + 1])
    image = cv2.GaussianBlur(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR), (3, 3), 0)
    noisy = image * rng.uniform(0.8, 1.1) + rng.normal(0, 4, image.shape)
    return noisy.clip(0, 255).astype(np.uint8), np.clip(boxes, 0, side)


def _draw_blade(
    hsv: np.ndarray,
    rng: np.random.Generator,
    centre: np.ndarray,
    length: float,
    slimness: float,
    colours: tuple[tuple[int, int, int], tuple[int, int, int]],
) -> np.ndarray:
    along = np.linspace(-0.5, 0.5, 12)
    across = slimness * np.cos(np.pi * along)
    points = np.concatenate([along + 1j * across, (along - 1j * across)[::-1]])
    points *= length * np.exp(1j * rng.uniform(0, np.pi))
    outline = (np.column_stack([points.real, points.imag]) + centre).round().astype(np.int32)
    hue, saturation, value = rng.uniform(*colours)
    cv2.fillPoly(hsv, [outline], (hue, saturation, value))
    cv2.polylines(hsv, [outline[[0, len(along)]]], False, (hue, saturation, value * 0.75))
    return outline
