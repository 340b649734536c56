"""The exported networks alone in ONNX Runtime at 640 px, against the first of them."""

import argparse
import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from mmdeploy.utils import get_root_logger

from benchmarks.timing import median_seconds
from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.deploy.job import export_onnx
from teabud_mm.deploy.plan import make_plan
from teabud_mm.runtime.onnx_network import OnnxNetwork

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="work folders of `teabud train`")
    get_root_logger().setLevel(logging.ERROR)
    passes = {}
    with tempfile.TemporaryDirectory() as name:
        for number, run in enumerate(parser.parse_args().runs):
            folder = Path(name, str(number))
            trained = (str(run / "config.py"), run / "best.pth")
            plan = make_plan("onnxruntime_raw", *trained, folder, imgsz=640, tolerance=100)
            network = OnnxNetwork(export_onnx(plan, folder), plan.spec)
            passes[run] = partial(network.run, draw_canopy(np.random.default_rng(0), 640)[0])
        for title, alone in (("one core", False), ("all cores", True)):
            times = median_seconds({x: partial(passes[x], alone) for x in passes}, 40, pause=0.1)
            first = next(iter(times.values()))
            for run, seconds in times.items():
                print(f"{run}, {title}: {1000 * seconds:.1f} ms ({first / seconds:.2f}x)")
