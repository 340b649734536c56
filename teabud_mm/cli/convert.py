"""Write a dataset's labels as COCO, YOLO or LabelMe files, into a new folder."""

import argparse
from pathlib import Path
from typing import Any

from teabud_mm.cli.arguments import DATA_HELP, add_reading_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help=DATA_HELP)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--to", choices=["coco", "yolo", "labelme"], required=True)
    add_reading_arguments(parser)


def run(out: Path, to: str, **arguments: Any) -> None:
    from teabud_mm.annotations.convert import convert_dataset

    labelled, lost = convert_dataset(out=out, to=to, **arguments)
    print("\n".join(labelled.notes))
    if lost:
        print(f"{to} has no way to write {lost} ignored boxes, so they are left out")
    print(f"Train on it with --data {out / 'data.yaml'}")
