import numpy as np
import pytest
import torch
from mmengine.registry import init_default_scope
from PIL import Image

from teabud_mm.analysis.complexity import build_detector
from teabud_mm.engine.config import load_config

needs_cpu_float16 = pytest.mark.skipif(
    torch.__version__ < "2.3", reason="float16 on the CPU stands in for CUDA, and needs torch 2.3"
)


def detector(name, classes=1, seed=0):
    init_default_scope("mmyolo")
    torch.manual_seed(seed)
    model = build_detector(load_config(name), classes)
    model.init_weights()
    return model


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


def random_boxes(rng, count, side, sizes):
    size = rng.uniform(*sizes, (count, 2))
    corner = rng.uniform(0, 1, (count, 2)) * (side - size)
    return np.hstack([corner, corner + size]).astype(np.float32)


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}
