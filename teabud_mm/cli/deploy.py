"""Convert a checkpoint for ONNX Runtime or a Rockchip NPU, and score the result."""

import argparse
import logging
from pathlib import Path
from typing import Any

from teabud_mm.cli import arguments as shared
from teabud_mm.config_files import DEPLOY_CONFIGS

STACK = ("mmdeploy", "onnx", "aenum", "multiprocess")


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


def run(work_dir: Path, **arguments: Any) -> None:
    from mmdeploy.utils import get_root_logger

    from teabud_mm.deploy.job import deploy
    from teabud_mm.deploy.report import table

    get_root_logger().setLevel(logging.ERROR)
    report = deploy(work_dir=work_dir, **arguments)
    print(
        f"{table(report)}\nThe bundle is in {work_dir}; its threshold is {report['confidence']:.3f}"
    )
