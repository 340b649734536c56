"""Turn an Ultralytics YOLO11 .pt into a checkpoint, without running code from the file."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="the .pt file")
    parser.add_argument("target", type=Path, help="the .pth file to write")


def run(source: Path, target: Path) -> None:
    from teabud_mm.checkpoints.import_weights import import_weights

    config, classes = import_weights(source, target)
    print(
        f"{target} is a {config} of {len(classes)} class(es). Predict with it, or start from it:\n"
        f"teabud train {config} --data FOLDER --recipe quick --weights {target}"
    )
