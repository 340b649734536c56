"""Split a dataset without leaks, into list files; its own files are never touched."""

import argparse
from pathlib import Path
from typing import Any

from teabud_mm.cli.arguments import (
    DATA_HELP,
    add_group_arguments,
    add_reading_arguments,
    whole_number,
)


def ratios(text: str) -> list[float]:
    return [float(part) for part in text.split(":")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help=DATA_HELP)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument(
        "--ratios", type=ratios, nargs="+", default=[[8, 2]], help="train val [test]; default: 8 2"
    )
    add_reading_arguments(parser)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    add_group_arguments(parser, "a group stays on one side")
    parser.add_argument("--augment", action="store_true", help="add 5 variants of each train image")
    parser.add_argument("--tile", type=whole_number(32), metavar="SIDE", help="cut into squares")
    parser.add_argument("--tile-overlap", type=float, default=0.2, help="default: 0.2")


def run(out: Path, ratios: list[list[float]], **arguments: Any) -> None:
    from teabud_mm.annotations.split import split_dataset

    summary = split_dataset(out=out, ratios=[x for given in ratios for x in given], **arguments)
    total = sum(counts["photos"] for counts in summary.values())
    for split, counts in summary.items():
        print(
            f"{split}: {counts['photos']} photos ({counts['photos'] / total:.0%}) in "
            f"{counts['groups']} groups, listed as {counts['images']} images"
        )
    print(f"Train on it with --data {out / 'data.yaml'}")
