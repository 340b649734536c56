"""Arguments of the commands that run a model."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from teabud_mm.cli.arguments import add_device_argument, number_in, size, whole_number
from teabud_mm.cli.startup import import_mm_stack
from teabud_mm.config_files import is_starter
from teabud_mm.errors import UserError

if TYPE_CHECKING:
    from teabud_mm.runtime import Detector, Tiling


def add_tile_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tile",
        action=argparse.BooleanOptionalAction,
        help="cut large photos into tiles; default: if the model trained on tiles",
    )
    parser.add_argument(
        "--tile-scale", type=float, help="resize them by this first; default: the model's, or 1"
    )
    parser.add_argument("--tile-overlap", type=float, help="of a tile's side; default: 0.2")


def take_tiling(arguments: dict) -> "Tiling | Literal[False] | None":
    """Remove the tile arguments, any of which turns tiling on."""
    from teabud_mm.runtime import Tiling

    given = {name: arguments.pop(f"tile_{name}") for name in ("scale", "overlap")}
    given = {name: value for name, value in given.items() if value is not None}
    tile = arguments.pop("tile")
    if tile is False and given:
        raise UserError("--no-tile contradicts --tile-scale and --tile-overlap")
    return Tiling(**given) if tile or given else tile


def add_detector_arguments(parser: argparse.ArgumentParser, name: str = "model") -> None:
    parser.add_argument(
        name, type=Path, default="starter", help="a bundle's folder, a checkpoint, or `starter`"
    )
    parser.add_argument(
        "--confidence", type=number_in(0, 1), help="default: where the model's F1 was best"
    )
    parser.add_argument("--iou", type=number_in(0, 1), help="of NMS; default: the model's")
    parser.add_argument("--max-detections", type=whole_number(1), help="default: no limit")
    parser.add_argument(
        "--full-decode", action="store_true", help="decode large JPEGs at full scale"
    )
    add_tile_arguments(parser)
    add_checkpoint_arguments(parser)
    parser.add_argument("--config", help="for a checkpoint with blocks of your own: its config")


def add_checkpoint_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--imgsz", type=size, help="for a checkpoint: a side, or WIDTHxHEIGHT")
    add_device_argument(parser)


def open_detector(
    model: Path,
    imgsz: tuple[int, int] | None,
    config: str | None,
    device: str | None,
    **options: Any,
) -> "Detector":
    from teabud_mm.runtime import Detector
    from teabud_mm.runtime.bundle import METADATA, MODEL_FILES

    tiling = take_tiling(options)
    needs_torch = imgsz or config or device not in (None, "cpu")
    if (
        model.suffix == ".pth"
        or (is_starter(model) and needs_torch)
        or (model.is_file() and model.name not in (METADATA, *MODEL_FILES.values()))
    ):
        import_mm_stack()
        from teabud_mm.devices import use_device
        from teabud_mm.inference import open_checkpoint

        use_device(device)
        return Detector(open_checkpoint(model, config, imgsz), tiling=tiling, **options)
    if needs_torch:
        raise UserError(
            "--imgsz, --config and --device are for checkpoints; deploy fixes a bundle's"
        )
    return Detector(model, tiling=tiling, **options)
