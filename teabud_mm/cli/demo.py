"""Train, score, export and run YOLO-LMTB on synthetic images; takes a few minutes on a CPU."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from teabud_mm.cli import deploy

IMAGES = dict(train=192, val=32, test=48)
IMGSZ = 128
EPOCHS = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/demo"))
    parser.add_argument(
        "--device", default="cpu", help="cpu (the default), cuda or a card's number"
    )


def run(work_dir: Path, device: str) -> None:
    from teabud_mm.annotations.synthetic import write_synthetic_set
    from teabud_mm.engine import jobs
    from teabud_mm.engine.work_dir import BEST
    from teabud_mm.inference import open_checkpoint
    from teabud_mm.outputs import OutputFolder
    from teabud_mm.runtime import Detector
    from teabud_mm.runtime.network import Network
    from teabud_mm.runtime.predict import predict

    with OutputFolder(work_dir, "demo") as folder:
        folder.claim(["synthetic_data"])
        data = str(write_synthetic_set(work_dir / "synthetic_data", IMAGES, 2 * IMGSZ))
    jobs.train(
        "yolo_lmtb",
        work_dir,
        data=data,
        device=device,
        recipe="quick",
        imgsz=IMGSZ,
        epochs=EPOCHS,
        cfg_options={"train_cfg.val_interval": 5},
    )
    scores = jobs.test(
        "yolo_lmtb", work_dir / BEST, split="test", work_dir=work_dir / "test", device=device
    )
    print(f"\nmAP50 is {scores['map50']:.3f} on {IMAGES['test']} unseen synthetic images.")
    model: Path | Network = work_dir / "bundle"
    if all(map(find_spec, deploy.STACK)):
        deploy.run(
            work_dir / "bundle",
            device=device,
            deploy_config="onnxruntime_raw",
            config="yolo_lmtb",
            checkpoint=work_dir / BEST,
        )
    else:
        print("mmdeploy is not installed, so the checkpoint itself will predict, and not a bundle.")
        model = open_checkpoint(work_dir / BEST)
    photos = str(Path(data).with_name("images") / "test")
    counts = predict(Detector(model), [photos], work_dir / "predict")
    print(
        f"It finds {counts.boxes} buds in them; see {work_dir / 'predict' / 'drawn'}\n"
        "On your own photos: teabud train teabud_edge --data FOLDER"
    )
