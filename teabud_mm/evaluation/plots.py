"""Pictures of a run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from teabud_mm.annotations.sheet import Panel, draw_sheet, spread
from teabud_mm.evaluation.coco import CocoScores
from teabud_mm.evaluation.results import CONFIDENCE_GRID, RECALL_GRID, ImageResult
from teabud_mm.figures import MAX_LEGEND_CLASSES, saved_figure
from teabud_mm.runtime.nms import suppress


def plot_history(history: Sequence[dict], columns: Sequence[str], path: Path) -> None:
    with saved_figure(path, (13, 6)) as figure:
        for axes, column in zip(figure.subplots(2, len(columns) // 2).flat, columns, strict=True):
            rows = [row for row in history if column in row]
            axes.plot([row["epoch"] for row in rows], [row[column] for row in rows], ".-")
            axes.set(title=column, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)


def plot_pr_curves(scores: CocoScores, classes: Sequence[str], path: Path) -> None:
    with saved_figure(path, (7, 5)) as figure:
        axes = figure.subplots()
        _class_curves(axes, RECALL_GRID, scores.pr_curves, classes)
        title = f"mAP50 {scores.summary()['map50']:.3f} (COCO protocol)"
        axes.set(xlabel="recall", ylabel="precision", title=title)


def plot_f1_curves(scores: CocoScores, classes: Sequence[str], path: Path) -> None:
    with saved_figure(path, (7, 5)) as figure:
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
    results: Sequence[ImageResult],
    classes: Sequence[str],
    confidence: float,
    iou: float,
    path: Path,
) -> None:
    """Draw photos from all over the split, with their labels and what ``predict`` finds."""
    panels = []
    for result in spread(results):
        shown, truth = suppress(result.found[result.found.scores >= confidence], iou), result.truth
        caption = f"{len(shown)} found, {len(truth.objects)} labelled"
        panels.append(Panel(truth, caption, shown, truth.objects))
    draw_sheet(panels, classes, "labels", f"Detections from confidence {confidence:.3f}", path)
