import json
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.cli import main

needs_cpu_float16 = pytest.mark.skipif(
    torch.__version__ < "2.3", reason="float16 on the CPU stands in for CUDA, and needs torch 2.3"
)
needs_toolkit = pytest.mark.skipif(not find_spec("rknn"), reason="rknn-toolkit2 is not installed")


def write_photo(path, label=None, size_wh=(40, 20), colour=(10, 120, 30)):
    """Write a plain photo, and its label where YOLO keeps it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size_wh, colour).save(path)
    if label is not None:
        parts = ["labels" if part == "images" else part for part in path.with_suffix(".txt").parts]
        file = type(path)(*parts)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(label if isinstance(label, bytes) else label.encode())
    return path


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def assert_same_boxes(actual, expected, pixels=0.1, above=0.05):
    """Both are (xyxy, confidence, class_id). Boxes of nearly equal score may change places."""
    for (xyxy, confidence, class_id), other in ((actual, expected), (expected, actual)):
        sure = np.asarray(confidence) > above
        assert sure.any(), "there is nothing to compare"
        columns = (np.asarray(column)[sure] for column in (xyxy, confidence, class_id))
        for box, score, label in zip(*columns, strict=True):
            distance = np.abs(np.asarray(other[0]) - box).max(1)
            distance[np.asarray(other[2]) != label] = np.inf
            assert distance.min() <= pixels
            assert abs(float(other[1][distance.argmin()]) - score) <= pixels / 100


def columns(found):
    """Of MMDetection's sample, or of our Detections."""
    if hasattr(found, "pred_instances"):
        return tuple(
            found.pred_instances.get(key).numpy() for key in ("bboxes", "scores", "labels")
        )
    return found.xyxy, found.confidence, found.class_id


def write_canopy(path, size_wh, seed=0, orientation=1):
    """A synthetic photo of that upright size, stored as a camera with that EXIF turn would."""
    pixels = draw_canopy(np.random.default_rng(seed), max(size_wh))[0][: size_wh[1], : size_wh[0]]
    image = Image.fromarray(pixels[..., ::-1])
    if orientation == 6:
        image = image.transpose(Image.Transpose.ROTATE_90)
    exif = image.getexif()
    exif[0x0112] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, exif=exif, quality=95)
    return path


def write_video(path, frames, fps=25):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, (192, 192))
    for seed in range(frames):
        video.write(draw_canopy(np.random.default_rng(seed), 192)[0])
    video.release()
    return path


def run(*arguments):
    return main(list(map(str, arguments)))


def read_json(path):
    return json.loads(path.read_text())


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def scored_photos(folder):
    return {image["file_name"] for image in read_json(folder / "ground_truth.json")["images"]}


def write_rectangles(root, count):
    """Dim photos of several shapes and sizes, each with six white rectangles that do not touch."""
    rng = np.random.default_rng(0)
    for kind in ("images", "labels"):
        (root / kind).mkdir()
    for index in range(count):
        height, width = np.array([(160, 160), (106, 160), (160, 120), (90, 160)][index % 4]) * (
            1 + index % 3
        )
        image = np.full((height, width, 3), rng.integers(20, 100, 3), np.uint8)
        rows = []
        for column, row in np.ndindex(3, 2):
            corners = (
                np.array([column, row] * 2) + rng.uniform(0.1, 0.4, 4) + (0, 0, 0.5, 0.5)
            ) / (3, 2, 3, 2)
            x1, y1, x2, y2 = (corners * (width, height, width, height)).astype(int)
            image[y1:y2, x1:x2] = 255
            box = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]) / ((width, height) * 2)
            rows.append([0, *box])
        cv2.imwrite(str(root / "images" / f"{index}.png"), image)
        np.savetxt(root / "labels" / f"{index}.txt", rows, "%g")
    (root / "data.yaml").write_text("train: images\nval: images\n")
    return root
