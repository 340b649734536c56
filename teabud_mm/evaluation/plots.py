"""Pictures of a run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from teabud_mm.annotations.sheet import Panel, draw_sheet
from teabud_mm.evaluation.coco import CocoScores
from teabud_mm.evaluation.counting import counts_of
from teabud_mm.evaluation.mistakes import Mistakes
from teabud_mm.evaluation.results import CONFIDENCE_GRID, RECALL_GRID, ImageResult
from teabud_mm.figures import MAX_LEGEND_CLASSES, saved_figure


def plot_history(history: Sequence[dict], columns: Sequence[str], path: Path) -> None:
    with saved_figure(path, (13, 6), pdf=True) as figure:
        for axes, column in zip(figure.subplots(2, len(columns) // 2).flat, columns, strict=True):
            rows = [row for row in history if column in row]
            axes.plot([row["epoch"] for row in rows], [row[column] for row in rows], ".-")
            axes.set(title=column, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)


def plot_pr_curves(scores: CocoScores, classes: Sequence[str], path: Path) -> None:
    with saved_figure(path, (7, 5), pdf=True) as figure:
        axes = figure.subplots()
        _class_curves(axes, RECALL_GRID, scores.pr_curves, classes)
        title = f"mAP50 {scores.summary()['map50']:.3f} (COCO protocol)"
        axes.set(xlabel="recall", ylabel="precision", title=title)


def plot_f1_curves(scores: CocoScores, classes: Sequence[str], path: Path) -> None:
    with saved_figure(path, (7, 5), pdf=True) as figure:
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
    results: Sequence[ImageResult], classes: Sequence[str], title: str, path: Path
) -> None:
    """Draw photos with their labels and their detections."""
    panels = [
        Panel(
            x.truth,
            f"{len(x.found)} found, {len(x.truth.objects)} labelled",
            x.found,
            x.truth.objects,
        )
        for x in results
    ]
    draw_sheet(panels, classes, "labels", title, path)


def plot_mistakes(
    mistakes: Mistakes, classes: Sequence[str], confidence: float, path: Path
) -> None:
    """Draw the confusion matrix, of the commonest classes if there are many, beside the errors."""
    commonest = np.sort(
        np.argsort(-mistakes.confusion[:-1].sum(1), kind="stable")[:MAX_LEGEND_CLASSES]
    )
    shown = [*commonest, len(classes)]
    matrix, names = (
        mistakes.confusion[np.ix_(shown, shown)],
        [*(classes[x] for x in commonest), "none"],
    )
    with saved_figure(path, (12, 5.5), pdf=True) as figure:
        matrix_axes, error_axes = figure.subplots(1, 2)
        shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
        matrix_axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*matrix.nonzero(), strict=True):
            style: dict = dict(ha="center", va="center", size=min(11, 90 / len(names)))
            colour = "white" if shares[row, column] > 0.5 else "black"
            matrix_axes.text(column, row, str(matrix[row, column]), color=colour, **style)
        matrix_axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        matrix_axes.set_yticks(range(len(names)), names)
        matrix_axes.set(xlabel="detected as", ylabel="labelled as", title="Confusion matrix")
        kinds = [kind.replace("_", " ") for kind in mistakes.errors]
        error_axes.bar_label(error_axes.barh(kinds, list(mistakes.errors.values())), padding=3)
        error_axes.margins(x=0.12)
        error_axes.set(title=f"Errors at confidence {confidence:.3f} and IoU 0.5", xlabel="boxes")
        error_axes.invert_yaxis()


def plot_counts(
    results: list[ImageResult], groups: Sequence[str], report: dict, path: Path
) -> None:
    labelled, found = counts_of(results)
    by_group = report["by_group"]
    shown = sorted(by_group, key=lambda x: -by_group[x]["images"])[:MAX_LEGEND_CLASSES]
    with saved_figure(path, (9, 5.5), pdf=True) as figure:
        axes, top = figure.subplots(), 1.05 * max(labelled.max(), found.max(), 1)
        axes.plot([0, top], [0, top], color="grey", linestyle=":")
        others = ~np.isin(groups, shown)
        axes.scatter(labelled[others], found[others], color="lightgrey")
        keys = []
        for index, group in enumerate(sorted(shown)):
            own = np.equal(groups, group)
            keys.append(
                axes.scatter(labelled[own], found[own], marker="os"[index // 10], alpha=0.8)
            )
        if len(by_group) > 1:
            names = [f"{x[-40:]}: {_percent(by_group[x]['bias'])}" for x in sorted(shown)]
            axes.legend(keys, names, loc="upper left", bbox_to_anchor=(1, 1), title="bias")
        r2 = "-" if report["r2"] is None else f"{report['r2']:.2f}"
        title = f"Bias {_percent(report['bias'])}, mean error {report['mean_error']:.1f}, R² {r2}"
        axes.set(
            xlabel="labelled in a photo",
            ylabel="found",
            title=title,
            xlim=(0, top),
            ylim=(0, top),
            aspect=1,
        )


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:+.0%}"
