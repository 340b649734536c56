"""Whole training runs from scratch beside Ultralytics: time, memory and mAP under one scorer.

On a GPU, both sides also run compiled. Each run is a process of its own, with a cold cache.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import torch
from PIL import Image

from teabud_mm.annotations import read_dataset
from teabud_mm.images.finding import list_files
from teabud_mm.instances import Instances

CUDA = torch.cuda.is_available()
PEERS = {"Ultralytics, cache='ram'": dict(cache="ram"), "Ultralytics, default": {}}
if CUDA:
    PEERS["Ultralytics, cache='ram', compile"] = dict(cache="ram", compile=True)
CAPTURES = (None, "compile", "graphs") if CUDA else (None,)


def mark(times: list[float]) -> None:
    if CUDA:
        torch.cuda.synchronize()
    times.append(time.perf_counter())


def train_ours(
    args: argparse.Namespace, folder: Path, times: list, config: str, capture: str | None
) -> Path:
    from teabud_mm.engine import jobs
    from teabud_mm.engine.hooks import MosaicSwitchHook, ScheduleHook

    ScheduleHook.before_train_epoch = MosaicSwitchHook.after_train_epoch = lambda *_: mark(times)
    settings = dict(imgsz=args.imgsz, epochs=args.epochs, batch=args.batch, seed=args.seed)
    jobs.train(
        config,
        folder,
        capture=capture,
        data=str(args.data),
        single_class=True,
        recipe="quick",
        **settings,
    )
    return folder / "metrics.json"


def train_peer(args: argparse.Namespace, folder: Path, times: list, **options: object) -> Path:
    from ultralytics import YOLO

    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))
    for event in ("on_train_epoch_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: mark(times))
    recipe = dict(
        optimizer="AdamW", lr0=0.002, batch=args.batch, nbs=args.batch, epochs=args.epochs
    )
    recipe |= dict(imgsz=args.imgsz, seed=args.seed, amp=CUDA, deterministic=False, plots=False)
    model.train(
        data=args.data, project=folder, single_cls=True, pretrained=False, **recipe, **options
    )
    return model.trainer.best


def score_peer(weights: Path, data: Path, imgsz: int, **options: object) -> dict:
    from ultralytics import YOLO

    from teabud_mm.evaluation.report import Report
    from teabud_mm.evaluation.results import ImageResult

    labelled, model, results = read_dataset(data, ["val"], single_class=True), YOLO(weights), []
    for image in labelled.splits["val"]:
        found = model.predict(image.path, imgsz=imgsz, conf=0.001, **options)[0].boxes.cpu().numpy()
        results.append(ImageResult(image, Instances(found.xyxy, found.cls.astype(int), found.conf)))
    return Report(results, labelled.classes).summary()


def score(result: Path, args: argparse.Namespace) -> dict:
    if result.suffix == ".json":
        return json.loads(result.read_text())
    return score_peer(result, args.data, args.imgsz, iou=0.7)


def run_child(args: argparse.Namespace) -> None:
    (folder, options), times = json.loads(args.child), []
    train = train_ours if "config" in options else train_peer
    result = train(args, Path(folder), times, **options)
    epochs = [end - start for start, end in zip(times[::2], times[1::2], strict=True)]
    peak = torch.cuda.max_memory_reserved() if CUDA else 0
    Path(folder, "timing.json").write_text(json.dumps([str(result), median(epochs), peak]))


def main(args: argparse.Namespace, scratch: Path) -> None:
    # The peer writes into the dataset's folder.
    args.data = shutil.copytree(args.data.parent, scratch / "data") / args.data.name
    if args.enlarge:
        for path in list_files(args.data.parent):
            Image.open(path).resize((6000, 4000)).save(path, quality=92)
    images = len(read_dataset(args.data, ["train"]).images)
    runs = {
        f"{x}, {how or 'eager'}": dict(config=x, capture=how)
        for x in args.configs
        for how in CAPTURES
    }
    runs |= {name: options for name, options in PEERS.items() if options or args.enlarge}
    shared = [f"--{name}={getattr(args, name)}" for name in ("imgsz", "epochs", "batch", "seed")]
    print(torch.cuda.get_device_name() if CUDA else f"{os.cpu_count()} cores", *shared)
    for number, (name, options) in enumerate(runs.items()):
        folder = scratch / str(number)
        child = [
            sys.executable,
            "-m",
            "benchmarks.training",
            args.data,
            *shared,
            "--child",
            json.dumps([str(folder), options]),
        ]
        environment = os.environ | dict(TEABUD_CACHE_DIR=str(scratch / f"cache{number}"))
        start = time.perf_counter()
        ended = subprocess.run(child, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if ended.returncode:
            print(f"{name:<36}failed: {ended.stderr[-500:]}")
            continue
        result, epoch_seconds, peak = json.loads((folder / "timing.json").read_text())
        scores = score(Path(result), args)
        print(
            f"{name:<36}whole run {seconds:7.1f} s  {images / epoch_seconds:7.1f} images/s",
            f"GPU memory {peak / 1e9:.1f} GB" if CUDA else "",
            f"mAP50 {scores['map50']:.3f}  mAP50-95 {scores['map50_95']:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a data.yaml of YOLO labels, at the top of its dataset"
    )
    parser.add_argument(
        "--configs", nargs="+", default=["yolo11n", "yolo_lmtb", "tsf_net"] if CUDA else ["yolo11n"]
    )
    parser.add_argument("--imgsz", type=int, default=640 if CUDA else 320)
    parser.add_argument("--batch", type=int, default=32 if CUDA else 8)
    parser.add_argument("--epochs", type=int, default=300 if CUDA else 12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--enlarge", action="store_true", help="stretch the photos to 6000x4000")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        run_child(arguments)
    else:
        with tempfile.TemporaryDirectory() as name:
            main(arguments, Path(name))
