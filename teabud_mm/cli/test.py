"""Score a checkpoint, or any detector's COCO predictions, on labelled photos."""

import argparse
from pathlib import Path
from typing import Any

from teabud_mm.cli import arguments as shared
from teabud_mm.cli.detector_arguments import add_tile_arguments, take_tiling
from teabud_mm.errors import UserError

FOR_PREDICTIONS = (
    "data",
    "split",
    "single_class",
    "confidence",
    "allow_leaks",
    "encoding",
    "unlabelled",
    "group_by",
    "group_column",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config; or, alone, a detector's COCO predictions (.json)")
    parser.add_argument("checkpoint", nargs="?", help="best.pth or last.pth of a run, or `starter`")
    shared.add_override_arguments(parser)
    shared.add_run_arguments(parser)
    parser.add_argument("--split", choices=["train", "val", "test"], help="default: val")
    parser.add_argument(
        "--confidence",
        type=shared.number_in(0, 1),
        help="of P, R and F1; default: the checkpoint's",
    )
    parser.add_argument(
        "--ids", type=Path, help="for predictions: the COCO file whose ids they use"
    )
    shared.add_group_arguments(parser, "score the counts of each group; default: of each folder")
    add_tile_arguments(parser)


def run(config: str, ids: Path | None, **arguments: Any) -> None:
    if config.lower().endswith(".json"):
        _score_predictions(Path(config), ids, **arguments)
        return
    from teabud_mm.engine import jobs

    if ids or not arguments["checkpoint"]:
        raise UserError(
            "give a config and a checkpoint; or a .json of predictions, which may take --ids"
        )
    tiling = take_tiling(arguments)
    jobs.test(config, tiling=tiling, **arguments)


def _score_predictions(
    file: Path, ids: Path | None, work_dir: str | None, **arguments: Any
) -> None:
    from teabud_mm.analysis.external import score_predictions

    given = {name: value for name, value in arguments.items() if value not in (None, "none")}
    if unused := given.keys() - FOR_PREDICTIONS:
        raise UserError(f"{min(unused).replace('_', '-')} has no meaning for a file of predictions")
    if "data" not in given:
        raise UserError("a file of predictions needs --data")
    folder = Path(work_dir or f"work_dirs/{file.stem}_on_{given.get('split', 'val')}")
    score_predictions(file, work_dir=folder, ids=ids, **given)
