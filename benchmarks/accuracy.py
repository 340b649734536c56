"""Models and recipes beside Ultralytics', from scratch, on equal data and under one scorer.

No side validates while it trains, and the last epoch is scored. A finished run is kept in the
work folder, so the same command goes on after a stop, or adds rows and seeds.
"""

import argparse
import json
import os
import shutil
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import torch

from benchmarks.training import score_peer
from teabud_mm.annotations import read_dataset
from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.parallel import usable_cores

PEER_RECIPES = dict(default={}, adamw=dict(optimizer="AdamW", lr0=0.002, batch=8, nbs=8))
ROWS = [
    "teabud_edge:field",
    "teabud_edge:quick",
    "yolo11n:field",
    "yolo11n:quick",
    *(f"{model}:{recipe}" for model in ("yolo11n", "yolo26n") for recipe in PEER_RECIPES),
]
NMS_IOUS = (0.7, 0.5)  # The peer's default, and that of the edge model.
SCORES = ("map50", "map50_95")


def copy_data(source: Path, folder: Path, hold_out: list[str]) -> Path:
    """The peer writes into a dataset's folder, and wants its labels in one class's terms."""
    splits = read_dataset(source, ["train", "val"], single_class=True).splits
    if hold_out:
        photos = [*splits["train"], *splits["val"]]
        val = [x for x in photos if x.name.startswith(tuple(hold_out))]
        splits = dict(train=[x for x in photos if x not in val], val=val)
    for split, photos in splits.items():
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        for photo in photos:
            shutil.copyfile(photo.path, folder / "images" / split / photo.name)
            labels = format_yolo(photo.objects, photo.size_wh)
            (folder / "labels" / split / f"{photo.path.stem}.txt").write_text(labels)
    (folder / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [object]\n")
    return folder / "data.yaml"


def run_ours(config: str, recipe: str, data: Path, folder: Path, **settings: int) -> dict:
    from teabud_mm.deploy.job import deploy
    from teabud_mm.engine import jobs

    options = {"train_cfg.val_interval": 10**6, "default_hooks.checkpoint.patience": None}
    jobs.train(config, folder, True, cfg_options=options, data=str(data), recipe=recipe, **settings)
    trained = (str(folder / "config.py"), folder / "last.pth")
    # Under this tolerance, no layer falls back to float16.
    stages = deploy("rknn_int8", *trained, folder / "bundle", tolerance=100)["map"]
    results = {"int8, the model's NMS": list(stages.values())[-1]}
    for iou in NMS_IOUS:
        options = {"model.test_cfg.nms.iou_threshold": iou}
        results[f"float, NMS {iou}"] = jobs.test(*trained, cfg_options=options)
    return results


def run_peer(name: str, recipe: str, data: Path, folder: Path, **settings: int) -> dict:
    from ultralytics import YOLO

    def hasten(trainer: Any) -> None:
        torch.set_num_threads(usable_cores())
        # The peer's own layout on a GPU. On a CPU it gives the same gradients, a tenth sooner.
        trainer.model.to(memory_format=torch.channels_last)

    model = YOLO(f"{name}.yaml")
    model.add_callback("on_train_start", hasten)
    settings |= dict(amp=torch.cuda.is_available(), pretrained=False, val=False, plots=False)
    model.train(data=data, project=folder, cache="ram", **PEER_RECIPES[recipe], **settings)
    heads = {f"float, NMS {iou}": dict(iou=iou) for iou in NMS_IOUS}
    if name == "yolo26n":
        heads["float, no NMS"] = dict(nms=False)
    return {
        title: score_peer(model.trainer.last, data, settings["imgsz"], **options)
        for title, options in heads.items()
    }


def main(args: argparse.Namespace) -> None:
    source = (args.data.absolute().parent.name, args.data.stem, *args.hold_out)
    home = args.work_dir.absolute() / "_".join([*source, f"{args.imgsz}px", f"{args.epochs}ep"])
    data = home / "data/data.yaml"
    if not data.exists():
        copy_data(args.data, data.parent, args.hold_out)
    lines = []
    for row in args.rows:
        name, recipe = row.split(":")
        runs = []
        for seed in args.seeds:
            file = home / f"{name}_{recipe}_{seed}" / "scores.json"
            if not file.exists():
                run = run_peer if recipe in PEER_RECIPES else run_ours
                settings = dict(imgsz=args.imgsz, epochs=args.epochs, seed=seed)
                file.write_text(json.dumps(run(name, recipe, data, file.parent, **settings)))
            runs.append(json.loads(file.read_text()))
        for stage in runs[0]:
            cells = (spread([run[stage][score] for run in runs]) for score in SCORES)
            lines.append(" | ".join([row, stage, *cells]))
    print("Row | Scored as | mAP50 | mAP50-95", *lines, sep=os.linesep)


def spread(values: list[float]) -> str:
    each = ", ".join(f"{value:.3f}" for value in values)
    return f"{mean(values):.3f} ± {stdev(values):.3f} ({each})" if len(values) > 1 else each


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data.yaml; its classes are merged")
    parser.add_argument(
        "--rows",
        nargs="+",
        default=ROWS,
        help=f"MODEL:RECIPE; the recipes {' and '.join(PEER_RECIPES)} mean Ultralytics",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--imgsz", type=int, default=640 if torch.cuda.is_available() else 320)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument(
        "--hold-out", nargs="+", default=[], help="val is the photos whose names start so"
    )
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/accuracy"))
    main(parser.parse_args())
