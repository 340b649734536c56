"""Opening and checking sets of 6,000 and 60,000 synthetic images, with leaks planted in val."""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from ultralytics.data import YOLODataset

from benchmarks.inputs import random_boxes
from benchmarks.timing import median_seconds
from teabud_mm.annotations import read_dataset
from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.annotations.label_cache import SETTLE_SECONDS
from teabud_mm.instances import Instances
from teabud_mm.parallel import map_in_threads

SIDE = 400
PLANTED = 100


def texture(seed: int) -> np.ndarray:
    """A random field with blobs of leaf and bud size, twice as wide as an image."""
    rng = np.random.default_rng(seed)
    layers = [rng.integers(256, size=(n, 2 * n), dtype=np.uint8) for n in (14, 60)]
    coarse, fine = (cv2.resize(x, (2 * SIDE, SIDE), interpolation=cv2.INTER_CUBIC) for x in layers)
    return cv2.addWeighted(coarse, 0.5, fine, 0.5, 0)


def write_set(root: Path, count: int) -> None:
    """Of the first val images, half are turned copies of train images and half overlap by 25%."""
    first_val = count * 4 // 5
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)

    def write(index: int) -> None:
        split, source = "train" if index < first_val else "val", index - first_val
        if not 0 <= source < PLANTED:
            pixels = texture(index)[:, :SIDE]
        elif source % 2:
            pixels = np.rot90(texture(source)[:, :SIDE])
        else:
            pixels = texture(source)[:, SIDE * 3 // 4 :][:, :SIDE]
        cv2.imwrite(str(root / f"images/{split}/{index}.jpg"), pixels.copy(), [1, 80])
        boxes = random_boxes(np.random.default_rng(index), 30, SIDE, (8, 40))
        (root / f"labels/{split}/{index}.txt").write_text(
            format_yolo(Instances(boxes, np.zeros(30, int)), (SIDE, SIDE))
        )

    map_in_threads(write, range(count), "Writing")
    time.sleep(SETTLE_SECONDS)


def open_with_peer(root: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        for split in ("train", "val"):
            data = dict(names={0: "bud"}, channels=3)
            YOLODataset(img_path=str(root / "images" / split), augment=False, data=data)


def measure(root: Path, count: int) -> None:
    write_set(root / "set", count)
    print(f"\n{count} images of {SIDE} px with 30 boxes each")
    openers = {
        "teabud_mm": lambda: read_dataset(root / "set"),
        "Ultralytics": lambda: open_with_peer(root / "set"),
    }
    for name, work in openers.items():
        start = time.perf_counter()
        work()
        print(f"  first opening, {name:<12}{time.perf_counter() - start:8.2f} s")
    for name, seconds in median_seconds(openers, rounds=3).items():
        print(f"  warm opening,  {name:<12}{seconds:8.2f} s")

    command = "from teabud_mm.cli import main; main(); print(open('/proc/self/status').read())"
    arguments = ["check", root / "set", "--work-dir", root / "report"]
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", command, *arguments], text=True)
    peak = int(output.partition("VmHWM:")[2].split()[0]) / 1e6
    seconds = time.perf_counter() - start
    leaks = json.loads((root / "report/report.json").read_text())["leaks"]
    gaps = [int(Path(x["image"]).stem) - int(Path(x["partner"]).stem) for x in leaks]
    right = gaps.count(count * 4 // 5)
    print(
        f"  teabud check {seconds:.0f} s ({1000 * seconds / count:.1f} ms an image), at most "
        f"{peak:.1f} GB; {right} of {PLANTED} planted leaks and {len(leaks) - right} false ones"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[6_000, 60_000])
    for size in parser.parse_args().images:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TEABUD_CACHE_DIR"] = f"{folder}/cache"
            measure(Path(folder), size)
