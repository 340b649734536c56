"""Detect in photos, videos, a camera or a stream."""

import argparse
import sys
from pathlib import Path
from typing import Any

from teabud_mm.cli.arguments import whole_number
from teabud_mm.cli.detector_arguments import add_detector_arguments, open_detector


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_detector_arguments(parser)
    parser.add_argument(
        "sources", nargs="+", help="photos, folders, globs or videos; or a camera's number or a URL"
    )
    parser.add_argument("--out", type=Path, default=Path("work_dirs/predict"))
    parser.add_argument(
        "--save",
        nargs="+",
        choices=["jsonl", "csv", "yolo", "labelme", "drawn"],
        default=["jsonl", "drawn"],
        help="default: jsonl drawn",
    )
    parser.add_argument("--limit", type=whole_number(1), help="stop after this many pictures")


def run(sources: list[str], out: Path, save: list[str], limit: int | None, **model: Any) -> int:
    from teabud_mm.runtime.predict import predict

    with open_detector(**model) as detector:
        counts = predict(detector, sources, out, save, limit)
    print(
        f"{counts.boxes} boxes in {counts.pictures} picture(s) at confidence "
        f"{detector.spec.confidence:.3f}; the results are in {out}"
    )
    if counts.faults:
        print(f"{counts.faults} file(s) could not be read", file=sys.stderr)
    return int(counts.faults > 0)
