"""CPU time of one 640 px training sample, batching included, on synthetic JPEGs with 30 boxes."""

import argparse
import contextlib
import io
import itertools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import psutil
import torch
import ultralytics
from mmengine.runner import Runner
from torch.utils.data import DataLoader
from ultralytics.cfg import get_cfg
from ultralytics.data import YOLODataset

from benchmarks.timing import median_seconds
from teabud_mm.annotations import read_dataset
from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.config.loading import load_config
from teabud_mm.config.resolving import resolve
from teabud_mm.models.colour import scale_hsv

BATCH = 8  # The peer's mosaic buffer holds 8 batches.
BATCHES_PER_ROUND = 8
DISTINCT_PHOTOS = 8


def write_photos(root: Path, count: int, size_wh: tuple[int, int]) -> Path:
    """Hard links to a few photos: no loader can tell, and the disk stays small."""
    rng = np.random.default_rng(0)
    for kind in ("images", "labels"):
        (root / kind).mkdir(parents=True)
    for index in range(count):
        path = root / f"images/{index}.jpg"
        if index < DISTINCT_PHOTOS:
            photo = cv2.resize(draw_canopy(rng, 1024)[0], size_wh)
            cv2.imwrite(
                str(path), cv2.add(photo, rng.integers(8, size=photo.shape, dtype=np.uint8))
            )
        else:
            path.hardlink_to(root / f"images/{index % DISTINCT_PHOTOS}.jpg")
        boxes = np.hstack([rng.uniform(0.1, 0.9, (30, 2)), rng.uniform(0.02, 0.1, (30, 2))])
        np.savetxt(root / f"labels/{index}.txt", boxes, "0 %.5f %.5f %.5f %.5f")
    (root / "data.yaml").write_text("train: images\nval: images\nnames: [bud]\n")
    return root


def our_loader(root: Path) -> DataLoader:
    options = {"train_dataloader.num_workers": 0}
    cfg = resolve(load_config("yolo11n", options, data=str(root), batch=BATCH), read_dataset(root))
    return Runner.build_dataloader(cfg.train_dataloader, seed=0)


def peer_loader(root: Path, cache: str | bool) -> DataLoader:
    data = dict(names={0: "bud"}, channels=3)
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = YOLODataset(
            img_path=str(root / "images"), cache=cache, hyp=get_cfg(), batch_size=BATCH, data=data
        )
    assert (dataset.ims[-1] is not None) == bool(cache), "the peer did not cache as asked"
    return DataLoader(dataset, BATCH, shuffle=True, collate_fn=dataset.collate_fn)


def endless(loader: DataLoader) -> Iterator[dict]:
    return itertools.chain.from_iterable(itertools.repeat(loader))


def one_round(loader: DataLoader) -> Callable[[], None]:
    batches = endless(loader)

    def work() -> None:
        for _ in range(BATCHES_PER_ROUND):
            next(batches)

    return work


def compare(root: Path, count: int, size_wh: tuple[int, int]) -> None:
    write_photos(root, count, size_wh)
    megabytes = (root / "images/0.jpg").stat().st_size / 1e6
    print(f"\n{count} photos of {size_wh[0]}x{size_wh[1]}, {megabytes:.1f} MB each")
    loaders = {}
    for name, build in {
        "teabud_mm, first run": lambda: our_loader(root),
        "teabud_mm": lambda: our_loader(root),
        "Ultralytics, default": lambda: peer_loader(root, False),
        "Ultralytics, cache='ram'": lambda: peer_loader(root, "ram"),
    }.items():
        start = time.perf_counter()
        loaders[name] = build()
        print(f"  start-up of {name:<28}{time.perf_counter() - start:8.1f} s")
    batch = next(iter(loaders.pop("teabud_mm, first run")))

    def colour() -> None:
        for _ in range(BATCHES_PER_ROUND):
            scale_hsv(batch["inputs"], batch["data_samples"]["hsv_gains"])

    contenders = {name: one_round(loader) for name, loader in loaders.items()}
    seconds = median_seconds(
        contenders | {"colour step, if on the CPU": colour}, 7, time.process_time
    )
    for name, value in seconds.items():
        milliseconds = 1000 * value / BATCH / BATCHES_PER_ROUND
        print(f"  {name:<40}{milliseconds:8.2f} ms a sample{value / seconds['teabud_mm']:8.1f}x")


def memory_after_an_epoch(root: Path, peer: bool) -> float:
    """Megabytes that the kernel cannot reclaim: resident, less what files back."""
    for _ in peer_loader(root, "ram") if peer else our_loader(root):
        pass
    memory = psutil.Process().memory_info()
    return (memory.rss - memory.shared) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=640)
    count = parser.parse_args().photos
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    print(f"Ultralytics {ultralytics.__version__}, OpenCV {cv2.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        os.environ["TEABUD_CACHE_DIR"] = str(root / "cache")
        compare(root / "small", count, (960, 640))
        compare(root / "square", count, (1280, 1280))
        compare(root / "large", count, (6000, 4000))
        print("\nMemory of the process after one epoch, page cache aside")
        for size in (count, 8 * count):
            photos = write_photos(root / str(size), size, (960, 640))
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                ours, peer = (pool.apply(memory_after_an_epoch, (photos, x)) for x in (False, True))
            print(
                f"  {size} photos: teabud_mm {ours:.0f} MB, Ultralytics cache='ram' {peer:.0f} MB"
            )


if __name__ == "__main__":
    main()
