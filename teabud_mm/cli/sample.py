"""Pick varied, sharp photos or video frames to label, with a model's boxes to start from."""

import argparse
from pathlib import Path
from typing import Any

from teabud_mm.cli.arguments import whole_number
from teabud_mm.cli.detector_arguments import add_detector_arguments, open_detector


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", help="photos, folders, globs or videos")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--count", type=whole_number(1, 1000), default=10, help="default: 10")
    add_detector_arguments(parser, "--model")


def run(sources: list[str], out: Path, count: int, **model: Any) -> None:
    from teabud_mm.runtime.sampling import sample

    with open_detector(**model) as detector:
        chosen = sample(sources, out, count, detector)
    print(
        f"{chosen} pictures and their pre-labels are in {out}. Correct every box in LabelMe or "
        f"X-AnyLabeling, and then run:\nteabud train teabud_edge --data {out} --weights starter"
    )
