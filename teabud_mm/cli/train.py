"""Train a detector on labelled photos."""

import argparse
from typing import Any

from teabud_mm.cli import arguments as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_config_arguments(parser)
    shared.add_run_arguments(parser)
    shared.add_recipe_arguments(parser)
    parser.add_argument("--seed", type=shared.whole_number(0))
    parser.add_argument(
        "--weights", metavar="CKPT", help="start from the layers of it that fit; or `starter`"
    )
    parser.add_argument(
        "--amp",
        action=argparse.BooleanOptionalAction,
        help="mixed precision; default: on with CUDA",
    )
    parser.add_argument(
        "--capture",
        choices=["compile", "graphs"],
        help="torch.compile the step, or also replay it as CUDA graphs (default: neither)",
    )
    parser.add_argument(
        "--resume",
        nargs="?",
        const=True,
        default=False,
        metavar="CKPT",
        help="go on from the work folder's last.pth, or from CKPT",
    )


def run(**arguments: Any) -> None:
    from teabud_mm.engine import jobs

    jobs.train(**arguments)
