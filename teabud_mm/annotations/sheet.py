"""A sheet of photos with boxes on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from teabud_mm.annotations.records import LabelledImage
from teabud_mm.figures import MAX_LEGEND_CLASSES, saved_figure
from teabud_mm.images.colours import COLOURS
from teabud_mm.images.decoding import decode
from teabud_mm.instances import Instances

SIDE = 3
Item = TypeVar("Item")


class Panel(NamedTuple):
    """``solid`` boxes are drawn in the colours of their classes, and ``dashed`` ones in white."""

    image: LabelledImage
    caption: str
    solid: Instances
    dashed: Instances


def spread(items: Sequence[Item], count: int = SIDE**2) -> list[Item]:
    """Pick ``count`` evenly spaced items. By default, pick as many as a sheet holds."""
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, count).astype(int))]


def draw_sheet(
    panels: Sequence[Panel],
    classes: Sequence[str],
    dashed_name: str,
    title: str,
    path: Path,
    columns: int = SIDE,
) -> None:
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    colours = np.resize(COLOURS, len(classes))
    outline = [withStroke(linewidth=2, foreground="black", alpha=0.6)]
    dashed: dict = dict(linestyle="dashed", linewidth=1, path_effects=outline)
    with saved_figure(path, (4.5 * columns, 4.5 * rows + 0.8)) as figure:
        for number, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            width, height = panel.image.size_wh
            axes.imshow(decode(panel.image.path, 540)[..., ::-1], extent=(0, width, height, 0))
            for xyxy, style in (
                (panel.dashed.xyxy, dict(dashed, edgecolors="white")),
                (panel.solid.xyxy, dict(edgecolors=colours[panel.solid.class_id].tolist())),
            ):
                corners = list(xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2))
                axes.add_collection(PolyCollection(corners, facecolors="none", **style), False)
            if (points := panel.solid.keypoints) is not None:
                shown = points[..., 2] > 0
                point_colours = np.resize(COLOURS, points.shape[1])[shown.nonzero()[1]]
                axes.scatter(
                    points[shown][:, 0],
                    points[shown][:, 1],
                    s=14,
                    c=point_colours.tolist(),
                    edgecolors="white",
                    linewidths=0.5,
                )
            axes.set_title(f"{panel.image.name[:48]}\n{panel.caption}", size=9)
            axes.axis("off")
        names = [dashed_name, *classes[:MAX_LEGEND_CLASSES]]
        keys = [Line2D([], [], color="white", **dashed)]
        keys += [Line2D([], [], color=colour) for colour in colours[:MAX_LEGEND_CLASSES]]
        figure.legend(keys, names, loc="outside lower center", ncols=2 * columns, title=title)
