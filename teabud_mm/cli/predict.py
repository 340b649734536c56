"""Detect in photos, videos, a camera or a stream."""

import argparse
import sys
from pathlib import Path
from typing import Any

from teabud_mm.cli.arguments import number_in, whole_number
from teabud_mm.cli.detector_arguments import add_detector_arguments, open_detector

MAX_ROWS = 25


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
    parser.add_argument(
        "--area", type=number_in(1e-6, 1e9), help="square metres in one photo, for a density"
    )


def run(
    sources: list[str],
    out: Path,
    save: list[str],
    limit: int | None,
    area: float | None,
    **model: Any,
) -> int:
    from teabud_mm.runtime.predict import predict

    with open_detector(**model) as detector:
        counts = predict(detector, sources, out, save, limit, area)
    rows = counts.table(detector.classes if len(detector.classes) > 1 else (), area)
    if len(rows) > 2 or area or len(detector.classes) > 1:
        for source, *cells in rows if len(rows) <= MAX_ROWS else [rows[0], rows[-1]]:
            print("".join(f"{x:>12}" for x in cells[: len(rows[0]) - 1]), source)
    print(
        f"{counts.boxes} boxes in {counts.pictures} picture(s) at confidence "
        f"{detector.spec.confidence:.3f}; the results are in {out}"
    )
    if counts.faults:
        print(f"{counts.faults} file(s) could not be read", file=sys.stderr)
    return int(counts.faults > 0)
