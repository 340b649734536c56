"""Every command as a user runs it, start-up included, on a small and a large synthetic set.

Each is timed once, beside the peer's command for the same job where there is one.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import httpx

from benchmarks.serving import served
from teabud_mm.annotations.synthetic import write_synthetic_set
from teabud_mm.images.finding import list_files

SETS = {(500, 375): dict(train=24, val=8), (2592, 1944): dict(train=200, val=100)}
TEABUD = [sys.executable, "-m", "teabud_mm"]
YOLO = [sys.executable, "-c", "from ultralytics.cfg import entrypoint; entrypoint()"]
MMYOLO = """
import sys, pathlib, teabud_mm
from mmdet.apis import inference_detector, init_detector
model = init_detector("run/config.py", "run/best.pth", device="cpu")
for photo in pathlib.Path(sys.argv[1]).iterdir():
    inference_detector(model, str(photo))
"""


def seconds(command: list) -> float:
    start = time.perf_counter()
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode > 1 or "Traceback" in ended.stderr:
        raise RuntimeError(f"{command}: {ended.stderr[-1000:]}")
    return time.perf_counter() - start


def compare(title: str, ours: list, **peers: list) -> None:
    own = seconds(ours)
    times = {name: seconds(command) for name, command in peers.items()}
    print(
        f"  {title:<28}{own:6.2f} s",
        *(f"  {x} {t:6.2f} s ({t / own:.1f}x)" for x, t in times.items()),
        flush=True,
    )


def time_server(photos: list[Path]) -> None:
    with (
        served("onnx") as (address, _),
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        bodies = [photos[index % len(photos)].read_bytes() for index in range(200)]
        client.post("api/detect", content=bodies[0])
        start = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(lambda x: client.post("api/detect", content=x).raise_for_status(), bodies)
            )
        print(
            f"  {'serve, 8 clients':<28}{len(bodies) / (time.perf_counter() - start):6.1f} photos/s"
        )


def time_set(size_wh: tuple[int, int], counts: dict) -> None:
    print("{} photos of {}x{}, YOLO11n at 320 px".format(sum(counts.values()), *size_wh))
    data = write_synthetic_set(Path("data").absolute(), counts, 400)
    for path in list_files(data.parent):
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(path)), size_wh))
    val, peer = data.parent / "images/val", "model=peer/train/weights/best.pt"
    compare("check", [*TEABUD, "check", data])
    compare("split", [*TEABUD, "split", data, "divided"])
    train = [
        "yolo11n",
        f"--data={data}",
        "--imgsz=320",
        "--epochs=1",
        "--recipe=quick",
        "--work-dir=run",
    ]
    theirs = [f"data={data}", f"project={Path('peer').absolute()}", "imgsz=320", "batch=8"]
    recipe = [
        "model=yolo11n.yaml",
        "epochs=1",
        "optimizer=AdamW",
        "nbs=8",
        "cache=ram",
        "amp=False",
    ]
    compare(
        "train 1 epoch, cold cache",
        [*TEABUD, "train", *train],
        Ultralytics=[*YOLO, "train", *recipe, *theirs],
    )
    compare(
        "test",
        [*TEABUD, "test", "yolo11n", "run/best.pth"],
        Ultralytics=[*YOLO, "val", peer, *theirs],
    )
    deploy = ["yolo11n", "run/best.pth", "--tolerance=100"]
    compare(
        "deploy to ONNX, and score it",
        [*TEABUD, "deploy", "onnxruntime_raw", *deploy, "--work-dir=onnx"],
        Ultralytics=[*YOLO, "export", peer, "format=onnx"],
    )
    predict = ["predict", f"source={val}", "save=False", "save_txt=True", *theirs[1:3]]
    for title, model, other in (
        ("checkpoint", "run/best.pth", peer),
        ("bundle", "onnx", peer[:-2] + "onnx"),
    ):
        peers = dict(Ultralytics=[*YOLO, *predict, other])
        if title == "checkpoint":
            peers["MMYOLO"] = [sys.executable, "-c", MMYOLO, val]
        compare(
            f"predict, {title}",
            [*TEABUD, "predict", model, val, "--save=yolo", "--confidence=0.25"],
            **peers,
        )
    time_server(list_files(val))


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.pathsep.join(os.path.abspath(x) for x in sys.path if x)  # noqa: PTH100
    python = [sys.executable, "-c"]
    compare(
        "import",
        [*python, "import teabud_mm.runtime"],
        Ultralytics=[*python, "from ultralytics import YOLO"],
    )
    compare("--help", [*TEABUD, "--help"], Ultralytics=[*YOLO, "help"])
    for size, sizes in SETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            os.environ["TEABUD_CACHE_DIR"] = str(Path(scratch, "cache"))
            time_set(size, sizes)
