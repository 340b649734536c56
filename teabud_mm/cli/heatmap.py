"""Draw Grad-CAM heat maps of one or several checkpoints side by side."""

import argparse
from pathlib import Path

from teabud_mm.cli.detector_arguments import add_checkpoint_arguments
from teabud_mm.config_files import is_starter
from teabud_mm.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", help="checkpoints (.pth), and photos, folders or globs")
    parser.add_argument(
        "--layer",
        action="append",
        default=[],
        help="as `teabud info` names it; repeat it for a mean. Default: the neck's outputs",
    )
    parser.add_argument("--out", type=Path, default=Path("work_dirs/heatmap.png"))
    add_checkpoint_arguments(parser)
    parser.add_argument(
        "--config",
        action="append",
        default=[],
        help="for each checkpoint with blocks of your own, in order",
    )


def run(
    files: list[str],
    layer: list[str],
    out: Path,
    imgsz: tuple[int, int] | None,
    config: list[str],
    device: str | None,
) -> None:
    from teabud_mm.analysis.heatmap import draw_heatmaps
    from teabud_mm.devices import use_device
    from teabud_mm.runtime.sources import open_source

    use_device(device)
    models = [name for name in files if name.endswith(".pth") or is_starter(name)]
    checkpoints = list(map(Path, models))
    photos = open_source(*(name for name in files if name not in models)).photos
    if not checkpoints or not photos:
        raise UserError("give at least one .pth checkpoint and one photo")
    draw_heatmaps(checkpoints, photos, out, layer, config, imgsz)
    print(f"The heat maps are in {out}")
