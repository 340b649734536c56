"""Convert a checkpoint for ONNX Runtime or a Rockchip NPU, and score the result."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from teabud_mm.cli import arguments as shared
from teabud_mm.config_files import DEPLOY_CONFIGS

STACK = ("mmdeploy", "onnx", "aenum", "multiprocess")
REFUSED = {
    "--dump-info": "mmdeploy's SDK has no decoder for these heads; bundle.json describes the model",
    "--show": "--test-img writes the pictures into the work folder",
    "--quant": "that is ncnn's quantizer; use the deploy config rknn_int8",
    "--calib-dataset-cfg": "pass --data or --quant-image-dir",
    "--uri": "copy the bundle to the board, and run `teabud selftest` there",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("deploy_config", help=f"a file, or one of {', '.join(DEPLOY_CONFIGS)}")
    shared.add_config_arguments(parser, rectangular=True)
    parser.add_argument("checkpoint", help="best.pth or last.pth of a run")
    parser.add_argument(
        "image", nargs="?", help="a photo for the self-test; the bundle will hold it"
    )
    shared.add_data_arguments(parser)
    parser.add_argument("--work-dir", type=Path, required=True, help="where the bundle goes")
    parser.add_argument("--target", help="the Rockchip chip; default: rk3588")
    parser.add_argument(
        "--tolerance",
        type=shared.number_in(0, 100),
        default=1.0,
        help="the points of mAP that converting may lose; default: 1",
    )
    shared.add_device_argument(parser)
    stock = parser.add_argument_group("flags of mmdeploy's deploy.py")
    stock.add_argument(
        "--test-img", nargs="+", default=(), help="photos to draw both models' boxes on"
    )
    stock.add_argument("--quant-image-dir", type=Path, help="photos to calibrate int8 on")
    stock.add_argument(
        "--log-level", default="ERROR", choices=["DEBUG", "INFO", "WARNING", "ERROR"]
    )
    for flag, reason in REFUSED.items():
        stock.add_argument(
            flag,
            nargs="?",
            const="",
            type=partial(_refuse, reason),
            default=argparse.SUPPRESS,
            help=argparse.SUPPRESS,
        )


def _refuse(reason: str, _: str) -> None:
    raise argparse.ArgumentTypeError(f"cannot work here: {reason}")


def run(
    work_dir: Path, log_level: str = "ERROR", device: str | None = None, **arguments: Any
) -> None:
    from mmdeploy.utils import get_root_logger

    from teabud_mm.deploy.job import deploy
    from teabud_mm.deploy.report import table
    from teabud_mm.devices import use_device

    use_device(device)
    get_root_logger().setLevel(log_level)
    report = deploy(work_dir=work_dir, **arguments)
    print(
        f"{table(report)}\nThe bundle is in {work_dir}; its threshold is {report['confidence']:.3f}"
    )
