"""Copy a checkpoint for sharing: in float16, without its training state or its data's path."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="the checkpoint")
    parser.add_argument("target", type=Path, help="the .pth file to write")
    parser.add_argument("--classes", nargs="+", help="new names for its classes, in their order")


def run(source: Path, target: Path, classes: list[str] | None) -> None:
    from teabud_mm.checkpoints.publish import publish

    publish(source, target, classes)
    print(f"{target} takes {target.stat().st_size / 1e6:.2f} MB")
