"""From files to boxes beside Ultralytics and SAHI, with one YOLO11n's weights on every side.

The photos are mosaics of a dataset's val images, in which objects reach the network at the size
that training at 320 px gave them. The large ones are those enlarged, with noise that brings them
to the size of a camera's files.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import NUM_THREADS

from benchmarks.timing import median_seconds
from teabud_mm.annotations import LabelledImage, read_dataset
from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.checkpoints.import_weights import their_name
from teabud_mm.deploy.job import deploy
from teabud_mm.evaluation.coco import score_coco
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.images.decoding import decode
from teabud_mm.instances import Instances
from teabud_mm.runtime import Detector, Tiling
from teabud_mm.runtime.decode import detect
from teabud_mm.runtime.letterbox import Placement

SETS = {(960, 640): 48, (6000, 4000): 48}
SHAPES = ((640, 640), (640, 448))
CONFIDENCE = 0.25
TEABUD = Path(sys.executable).with_name("teabud")


def write_photos(data: str, folder: Path, size_wh: tuple, count: int) -> list[LabelledImage]:
    tiles, rng = read_dataset(data, ["val"]).splits["val"], np.random.default_rng(0)
    noise = rng.integers(0, 14, (*size_wh[::-1], 3), np.uint8)
    folder.mkdir()
    for number in range(count):
        four = [tiles[(3 * number + place) % len(tiles)] for place in range(4)]
        pixels = [cv2.resize(decode(tile.path, 640), (640, 640)) for tile in four]
        boxes = [
            x.objects.xyxy * 640 / (x.size_wh * 2) + (n % 2 * 640, n // 2 * 640) * 2
            for n, x in enumerate(four)
        ]
        photo = np.vstack([np.hstack(pixels[:2]), np.hstack(pixels[2:])])[:853]
        xyxy = np.vstack(boxes)
        xyxy = xyxy[xyxy[:, 1::2].mean(1) < 853].clip(0, (1280, 853) * 2)
        if size_wh[0] > 1280:
            photo = cv2.add(cv2.resize(photo, size_wh, interpolation=cv2.INTER_CUBIC), noise)
        photo = cv2.resize(photo, size_wh, interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(folder / f"{number:03d}.jpg"), photo, [cv2.IMWRITE_JPEG_QUALITY, 92])
        (folder / f"{number:03d}.txt").write_text(
            format_yolo(Instances(xyxy, np.zeros(len(xyxy), int)), (1280, 853))
        )
    return read_dataset(folder, ["train"], divide=False).images


def peer_files(checkpoint: Path, folder: Path) -> tuple[str, str]:
    model = DetectionModel("yolo11n.yaml", nc=1, verbose=False)
    weights = {their_name(k): v for k, v in read_checkpoint(checkpoint).state_dict.items()}
    model.load_state_dict(model.state_dict() | weights)
    torch.save(dict(model=model), folder / "peer.pt")
    return str(folder / "peer.pt"), YOLO(folder / "peer.pt").export(format="onnx", imgsz=640)


def ours(bundle: Path, **options):
    detectors = {
        x: Detector(bundle, x, max_detections=300, per_class=True, **options)
        for x in (CONFIDENCE, 0.001)
    }

    def run(source: Path, confidence: float = CONFIDENCE) -> list:
        detector = detectors[confidence]
        results = detector.stream(source) if source.is_dir() else [detector(source)]
        return list(results)

    return run


def peer(file: str, threads: int = NUM_THREADS):
    model = YOLO(file, task="detect")

    def run(source: Path, confidence: float = CONFIDENCE) -> list:
        torch.set_num_threads(threads)
        boxes = (
            x.boxes.numpy() for x in model.predict(source, stream=True, conf=confidence, imgsz=640)
        )
        return [Instances(x.xyxy, x.cls.astype(int), x.conf) for x in boxes]

    return run


def compare(contenders: dict, folder: Path, images: list[LabelledImage]) -> None:
    def timed(source: Path, rounds: int) -> dict:
        return median_seconds(
            {x: lambda x=x: contenders[x](source) for x in contenders}, rounds, pause=0.1
        )

    whole, single = timed(folder, 2), timed(images[0].path, 9)
    best = min(seconds for name, seconds in whole.items() if name.startswith("Ultralytics"))
    megabytes = np.mean([image.path.stat().st_size for image in images]) / 1e6
    print(f"\n{len(images)} photos of {folder.name}, {megabytes:.1f} MB each")
    for name, run in contenders.items():
        results = [
            ImageResult(x, found) for x, found in zip(images, run(folder, 0.001), strict=True)
        ]
        scores = score_coco(results, ["object"]).summary()
        print(
            f"{name:<42}{len(images) / whole[name]:6.1f} photos/s {best / whole[name]:5.2f}x",
            f"one photo {1000 * single[name]:6.1f} ms",
            f"mAP50 {scores['map50']:.4f}  mAP50-95 {scores['map50_95']:.4f}",
        )


def compare_tiles(bundle: Path, peers: tuple[str, str], photos: list[Path]) -> None:
    def sahi(file: str):
        model = AutoDetectionModel.from_pretrained(
            "ultralytics", model_path=file, confidence_threshold=CONFIDENCE, device="cpu"
        )

        def run() -> list:
            torch.set_num_threads(os.cpu_count())
            options = dict(perform_standard_pred=False, verbose=0)
            return [get_sliced_prediction(str(x), model, 640, 640, **options) for x in photos]

        return run

    detector = Detector(bundle, CONFIDENCE, tiling=Tiling())
    contenders = {"teabud_mm": lambda: list(detector.stream(photos))}
    contenders |= {"SAHI, PyTorch": sahi(peers[0]), "SAHI, ONNX": sahi(peers[1])}
    print("\nTiles of 640 px that overlap by 0.2, on 6000x4000")
    for name, seconds in median_seconds(contenders, 2).items():
        print(f"{name:<36}{seconds / len(photos):6.2f} s a photo")


def time_dense_frame(bundle: Path) -> None:
    """Synthetic outputs: 300 buds, each of which fires nine cells."""
    spec, rng = Detector(bundle, CONFIDENCE).spec, np.random.default_rng(0)
    maps = [np.zeros((1, x, 640 // s, 640 // s), "f") for s in spec.strides for x in (64, 1)]
    outputs, (logits, scores) = dict(zip(spec.output_names, maps, strict=True)), maps[:2]
    for bud in rng.choice(19 * 19, 300, replace=False):
        row, column = 4 * np.array(divmod(bud, 19)) + 3
        for down, across in np.ndindex(3, 3):
            sides = np.array([1 + across, 1 + down, 3 - across, 3 - down]) + np.arange(0, 64, 16)
            logits[0, sides, row + down - 1, column + across - 1] = 8
            scores[0, 0, row + down - 1, column + across - 1] = rng.uniform(0.3, 0.9)
    logits += rng.normal(0, 0.5, logits.shape)
    placement = Placement((1280, 1280), (0.5, 0.5), (0, 0))
    work = dict(boxes=lambda: placement.to_photo(detect(outputs, spec)))
    seconds = median_seconds(work, 200, time.thread_time)["boxes"]
    print(f"\n{len(work['boxes']())} buds from 2,700 candidates: {1000 * seconds:.2f} ms of CPU")


def time_commands(bundle: Path, peers: tuple[str, str], photos: Path, out: Path) -> None:
    script = "from ultralytics.cfg import entrypoint; entrypoint()"
    print("\nWhole commands that write labels, start-up included")
    for source in (photos / "000.jpg", photos):
        theirs = ["predict", f"source={source}", "save=False", "save_txt=True", f"project={out}"]
        commands = {
            "teabud predict": [TEABUD, "predict", bundle, source, "--out", out, "--save", "yolo"],
            "yolo predict": [sys.executable, "-c", script, *theirs, f"model={peers[1]}"],
        }
        work = {
            name: lambda x=x: subprocess.run(x, check=True, capture_output=True)
            for name, x in commands.items()
        }
        times = {name: round(seconds, 2) for name, seconds in median_seconds(work, 2).items()}
        print(source.name, json.dumps(times))


def main(checkpoint: Path, data: str, scratch: Path) -> None:
    folders = {size: scratch / "{}x{}".format(*size) for size in SETS}
    images = {size: write_photos(data, folders[size], size, SETS[size]) for size in SETS}
    bundles = {shape: scratch / f"bundle_{shape[1]}" for shape in SHAPES}
    for shape, bundle in bundles.items():
        deploy("onnxruntime_raw", "yolo11n", checkpoint, bundle, data=data, imgsz=shape)
    peers = peer_files(checkpoint, scratch)
    contenders = {"teabud_mm, {}x{}".format(*shape): ours(bundles[shape]) for shape in SHAPES}
    contenders["teabud_mm, 640x448, full decode"] = ours(bundles[SHAPES[1]], full_decode=True)
    contenders["Ultralytics, PyTorch, 640x448"] = peer(peers[0])
    # By default it leaves one core unused.
    contenders["Ultralytics, PyTorch, 640x448, all cores"] = peer(peers[0], os.cpu_count())
    contenders["Ultralytics, ONNX, 640x640"] = peer(peers[1])
    for size in SETS:
        compare(contenders, folders[size], images[size])
    square = bundles[SHAPES[0]]
    compare_tiles(square, peers, [image.path for image in images[6000, 4000][:2]])
    time_dense_frame(square)
    time_commands(square, peers, folders[960, 640], scratch / "out")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="of yolo11n, with one class")
    parser.add_argument("data", help="its data.yaml")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(args.checkpoint, args.data, Path(name))
