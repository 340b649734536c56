"""Train and score YOLO-LMTB on synthetic images; takes a few minutes on a CPU."""

import argparse
from pathlib import Path

IMAGES = dict(train=192, val=32, test=48)
IMGSZ = 128
EPOCHS = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/demo"))


def run(work_dir: Path) -> None:
    from teabud_mm.annotations.synthetic import write_synthetic_set
    from teabud_mm.engine import jobs
    from teabud_mm.engine.work_dir import BEST

    data = str(write_synthetic_set(work_dir / "synthetic_data", IMAGES, 2 * IMGSZ))
    jobs.train(
        "yolo_lmtb",
        work_dir,
        data=data,
        recipe="quick",
        imgsz=IMGSZ,
        epochs=EPOCHS,
        cfg_options={"train_cfg.val_interval": 5},
    )
    scores = jobs.test("yolo_lmtb", work_dir / BEST, split="test", work_dir=work_dir / "test")
    print(
        f"\nYOLO-LMTB scores mAP50 {scores['map50']:.3f} on {IMAGES['test']} unseen synthetic "
        f"images.\nIts detections: {work_dir / 'test' / 'predictions.jpg'}\n"
        "On your own photos: teabud train yolo_lmtb --data FOLDER --recipe quick"
    )
