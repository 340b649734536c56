"""The RK3588 compiler's estimates at 640 px in int8, with and without our rewrites.

These are not times: nothing here runs on a board. The checkpoints must have one class.
"""

import argparse
import logging
import tempfile
from contextlib import suppress
from pathlib import Path

import torch
from mmdeploy.utils import get_root_logger

from teabud_mm.deploy import job
from teabud_mm.deploy.plan import make_plan
from teabud_mm.deploy.rknn.log import error_lines, read_layers, summarise
from teabud_mm.deploy.rknn.simulator import Simulator
from teabud_mm.errors import UserError
from teabud_mm.inference import load_detector


def export_as_written(plan, file: Path) -> None:
    model = load_detector(plan.cfg, plan.checkpoint)
    model.forward = lambda x: model.bbox_head.head_module.raw_outputs(model.extract_feat(x))
    torch.onnx.export(model, torch.zeros(1, 3, 640, 640), file, opset_version=17, dynamo=False)


def estimate(plan, file: Path) -> str:
    log = file.with_suffix(".log")
    with suppress(UserError):  # The table is in the log all the same.
        Simulator(
            file, plan.deploy_cfg.backend_config, (640, 640), plan.calibration[:2], log
        ).close()
    counts = summarise(read_layers(log.read_text()))
    del counts["cpu_op_names"]
    return f"{counts}, {len(error_lines(log.read_text()))} error lines"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="work folders of `teabud train`")
    get_root_logger().setLevel(logging.ERROR)
    for run in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            plan = make_plan(
                "rknn_int8",
                str(run / "config.py"),
                run / "best.pth",
                folder,
                imgsz=640,
                tolerance=100,
            )
            print(f"{run}, rewritten:", estimate(plan, job.export_onnx(plan, folder)))
            try:
                export_as_written(plan, folder / "plain.onnx")
                print(f"{run}, as written:", estimate(plan, folder / "plain.onnx"))
            except RuntimeError as error:
                print(f"{run}, as written, does not export: {str(error)[:90]}")
