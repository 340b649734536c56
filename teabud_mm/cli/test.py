"""Score a checkpoint on labelled photos."""

import argparse
from typing import Any

from teabud_mm.cli.arguments import add_config_arguments, add_run_arguments, number_in
from teabud_mm.cli.detector_arguments import add_tile_arguments, take_tiling


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("checkpoint", help="best.pth or last.pth of a run")
    add_run_arguments(parser)
    parser.add_argument("--split", choices=["train", "val", "test"], help="default: val")
    parser.add_argument(
        "--confidence", type=number_in(0, 1), help="of P, R and F1; default: the checkpoint's"
    )
    add_tile_arguments(parser)


def run(**arguments: Any) -> None:
    from teabud_mm.engine import jobs

    tiling = take_tiling(arguments)
    jobs.test(tiling=tiling, **arguments)
