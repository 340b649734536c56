"""Draw Grad-CAM heat maps of one or several checkpoints side by side."""

import argparse
from pathlib import Path

from teabud_mm.cli.detector_arguments import add_checkpoint_arguments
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


def run(
    files: list[str], layer: list[str], out: Path, imgsz: tuple[int, int] | None, config: str | None
) -> None:
    from teabud_mm.analysis.heatmap import draw_heatmaps
    from teabud_mm.runtime.sources import open_source

    checkpoints = [Path(name) for name in files if name.endswith(".pth")]
    photos = open_source(*(name for name in files if not name.endswith(".pth"))).photos
    if not checkpoints or not photos:
        raise UserError("give at least one .pth checkpoint and one photo")
    draw_heatmaps(checkpoints, photos, out, layer, config, imgsz)
    print(f"The heat maps are in {out}")
