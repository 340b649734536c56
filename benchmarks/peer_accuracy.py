"""Train Ultralytics' YOLO11n as the quick recipe trains ours, and score it with our scorer."""

import argparse
import shutil
from pathlib import Path

from ultralytics import YOLO

from teabud_mm.annotations import read_dataset
from teabud_mm.evaluation.report import Report
from teabud_mm.evaluation.results import ImageResult


def train(data: Path, epochs: int, imgsz: int, work_dir: Path) -> Path:
    # The peer writes into the dataset's folder.
    copy = shutil.copytree(data.parent, work_dir / "data", dirs_exist_ok=True)
    model = YOLO("yolo11n.yaml")
    recipe = dict(optimizer="AdamW", lr0=0.002, batch=8, nbs=8, epochs=epochs, imgsz=imgsz)
    model.train(
        data=copy / data.name,
        project=work_dir,
        single_cls=True,
        pretrained=False,
        cache="ram",
        amp=False,
        plots=False,
        **recipe,
    )
    return model.trainer.best


def score(weights: Path, data: Path, imgsz: int) -> Report:
    labelled, model = read_dataset(data, ["val"], single_class=True), YOLO(weights)
    results = []
    for image in labelled.splits["val"]:
        found = model.predict(image.path, imgsz=imgsz, conf=0.001, iou=0.7)[0].boxes.cpu().numpy()
        results.append(ImageResult(image, found.xyxy, found.conf, found.cls.astype(int)))
    return Report(results, labelled.classes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data.yaml at the top of its dataset")
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--imgsz", type=int, default=320)
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/peer"))
    parser.add_argument("--weights", type=Path, help="score these instead of training")
    args = parser.parse_args()
    weights = args.weights or train(args.data, args.epochs, args.imgsz, args.work_dir.absolute())
    print(score(weights, args.data, args.imgsz).table())
