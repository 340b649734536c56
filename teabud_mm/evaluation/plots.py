"""Pictures of a run. They are drawn without pyplot, so they need no screen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from teabud_mm.annotations.images import decode
from teabud_mm.evaluation.coco import CocoScores
from teabud_mm.evaluation.results import CONFIDENCE_GRID, RECALL_GRID, ImageResult

CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "SimHei")
# No greens: the boxes are drawn on foliage.
BOX_COLOURS = ("red", "deepskyblue", "magenta", "orange", "yellow", "blueviolet", "cyan", "pink")
MAX_LEGEND_CLASSES = 20
SHEET_SIDE = 3


@contextmanager
def _figure(path: Path, size: tuple[float, float]) -> Iterator[Figure]:
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(font for font in CHINESE_FONTS if font in installed)]
    # Class names are the user's text, in which a dollar sign is no formula.
    with rc_context({"font.family": fonts, "text.parse_math": False}):
        figure = Figure(size, dpi=120, layout="constrained")
        yield figure
        figure.savefig(path)


def plot_history(history: Sequence[dict], columns: Sequence[str], path: Path) -> None:
    with _figure(path, (13, 6)) as figure:
        for axes, column in zip(figure.subplots(2, len(columns) // 2).flat, columns, strict=True):
            rows = [row for row in history if column in row]
            axes.plot([row["epoch"] for row in rows], [row[column] for row in rows], ".-")
            axes.set(title=column, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)


def plot_pr_curves(scores: CocoScores, classes: Sequence[str], path: Path) -> None:
    with _figure(path, (7, 5)) as figure:
        axes = figure.subplots()
        _class_curves(axes, RECALL_GRID, scores.pr_curves, classes)
        title = f"mAP50 {scores.summary()['map50']:.3f} (COCO protocol)"
        axes.set(xlabel="recall", ylabel="precision", title=title)


def plot_f1_curves(scores: CocoScores, classes: Sequence[str], path: Path) -> None:
    with _figure(path, (7, 5)) as figure:
        axes = figure.subplots()
        _class_curves(axes, CONFIDENCE_GRID, scores.f1_curves, classes)
        axes.axvline(scores.confidence, color="grey", linestyle=":")
        title = f"F1 {scores.summary()['f1']:.3f} at confidence {scores.confidence:.3f} (IoU 0.5)"
        axes.set(xlabel="confidence", ylabel="F1", title=title)


def _class_curves(axes: Axes, grid: np.ndarray, curves: np.ndarray, classes: Sequence[str]) -> None:
    labelled = np.flatnonzero(~np.isnan(curves[:, 0]))
    legend = [(axes.plot(grid, curves[index])[0], classes[index]) for index in labelled]
    if len(labelled) > 1:
        mean = axes.plot(grid, curves[labelled].mean(0), "k", linewidth=2.5)[0]
        legend = [(mean, "all classes"), *legend[:MAX_LEGEND_CLASSES]]
    axes.legend(*zip(*legend, strict=True), loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)


def plot_predictions(
    results: Sequence[ImageResult], classes: Sequence[str], confidence: float, path: Path
) -> None:
    """Draw photos from all over the split, with their labels and their confident detections."""
    picks = np.unique(np.linspace(0, len(results) - 1, SHEET_SIDE**2).astype(int))
    columns = min(SHEET_SIDE, len(picks))
    rows = -(-len(picks) // columns)
    colours = np.resize(BOX_COLOURS, len(classes))
    with _figure(path, (4.5 * columns, 4.5 * rows + 0.8)) as figure:
        for number, result in enumerate((results[pick] for pick in picks), 1):
            axes = figure.add_subplot(rows, columns, number)
            width, height = result.truth.size_wh
            axes.imshow(decode(result.truth.path, 540)[..., ::-1], extent=(0, width, height, 0))
            shown = result.confidence >= confidence
            _draw_boxes(axes, result.truth.xyxy, ["white"], "dashed")
            _draw_boxes(axes, result.xyxy[shown], colours[result.class_id[shown]].tolist(), "solid")
            name = result.truth.path.name[:40]
            axes.set_title(
                f"{name}\n{shown.sum()} found, {len(result.truth.xyxy)} labelled", size=9
            )
            axes.axis("off")
        names = ["labels", *classes[:MAX_LEGEND_CLASSES]]
        keys = [Line2D([], [], color="grey", linestyle="dashed")]
        keys += [Line2D([], [], color=colour) for colour in colours[:MAX_LEGEND_CLASSES]]
        title = f"Detections from confidence {confidence:.3f}"
        figure.legend(keys, names, loc="outside lower center", ncols=6, title=title)


def _draw_boxes(axes: Axes, xyxy: np.ndarray, colours: list[str], style: str) -> None:
    corners = list(xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2))
    boxes = PolyCollection(corners, facecolors="none", edgecolors=colours, linestyles=style)
    axes.add_collection(boxes, autolim=False)
