"""Train a paper's table, or a list of configs, over several seeds, and compare them."""

import argparse
import sys
from pathlib import Path
from typing import Any

from teabud_mm.cli import arguments as shared
from teabud_mm.config_files import STUDIES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="+",
        help=f"configs, or one of {', '.join(STUDIES)}; and COCO predictions (.json)",
    )
    shared.add_override_arguments(parser)
    shared.add_data_arguments(parser)
    shared.add_recipe_arguments(parser)
    shared.add_loader_arguments(parser)
    parser.add_argument("--seeds", nargs="+", type=shared.whole_number(0), default=[0, 1, 2])
    parser.add_argument(
        "--jobs", type=shared.whole_number(1, 64), help="runs at once; default: one a GPU"
    )
    parser.add_argument("--work-dir", type=Path, help="default: work_dirs/study_<first name>")


def run(names: list[str], work_dir: Path | None, **arguments: Any) -> int:
    from teabud_mm.analysis.study.job import study

    folder = work_dir or Path(f"work_dirs/study_{Path(names[0]).stem}")
    table, failures = study(names, folder, **arguments)
    print(f"\n{table}\nTables and charts are in {folder}")
    for failure in failures:
        print(failure, file=sys.stderr)
    return int(bool(failures))
