"""Arguments that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

from teabud_mm.config_files import DATASETS, RECIPES, UNLABELLED

DATA_HELP = f"a folder, a data.yaml, a json or xml of labels, or one of {', '.join(DATASETS)}"


def whole_number(low: int, high: int = 2**31 - 1) -> Callable[[str], Any]:
    return number_in(low, high, int)


def number_in(low: float, high: float, kind: type = float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return kind(text)

    return number


def size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    return whole_number(1)(width), whole_number(1)(height or width)


class _ConfigOptions(argparse.Action):
    """MMEngine's ``DictAction``, imported only when it is used."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        from mmengine import DictAction

        try:
            DictAction([], self.dest)(parser, namespace, values)
        except (ValueError, AssertionError):
            parser.error(f"{option_string} takes KEY=VALUE pairs, not {' '.join(values)}")


def add_config_arguments(parser: argparse.ArgumentParser, rectangular: bool = False) -> None:
    parser.add_argument("config", help="a config file, or a packaged config such as yolo_lmtb")
    add_override_arguments(parser, rectangular)


def add_override_arguments(parser: argparse.ArgumentParser, rectangular: bool = False) -> None:
    parser.add_argument(
        "--imgsz",
        type=size if rectangular else whole_number(1),
        help="input side, a multiple of 32" + ("; or WIDTHxHEIGHT" if rectangular else ""),
    )
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action=_ConfigOptions,
        metavar="KEY=VALUE",
        help="override config values, as in every MM tool",
    )


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe", choices=RECIPES, help="default: the config's, or one that suits a small set"
    )
    parser.add_argument("--epochs", type=whole_number(1, 100_000))
    parser.add_argument("--batch", type=whole_number(1), help="images in a batch of one process")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", help="of the label files, such as gbk; default: UTF-8")
    parser.add_argument(
        "--unlabelled",
        choices=UNLABELLED,
        help="what photos without a label file are, if there are many",
    )


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", help=DATA_HELP)
    add_reading_arguments(parser)
    parser.add_argument(
        "--single-class", action="store_true", default=None, help="merge all classes into one"
    )
    parser.add_argument(
        "--allow-leaks",
        action="store_true",
        default=None,
        help="also score photos that are trained on, to repeat a paper's leaky split",
    )


def add_group_arguments(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--group-by",
        metavar="PATTERN|CSV",
        help=f"group images by a match in their names, or by a table; {purpose}",
    )
    parser.add_argument("--group-column", help="the table's column of groups, if it has several")


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="cpu, cuda or a card's number; default: a card if there is one"
    )


def add_loader_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_argument(parser)
    parser.add_argument(
        "--workers",
        type=whole_number(0, 256),
        help="processes that load photos; default: up to 8 with a card",
    )


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_loader_arguments(parser)
    parser.add_argument("--work-dir", help="where the results go")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
