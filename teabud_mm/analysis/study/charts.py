"""A study's pictures."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from teabud_mm.analysis.study.results import MAPS, SCORES, RowResult
from teabud_mm.annotations import LabelledSet
from teabud_mm.annotations.sheet import Panel, draw_sheet, spread
from teabud_mm.evaluation.mistakes import as_predicted
from teabud_mm.evaluation.predictions_file import read_predictions
from teabud_mm.evaluation.results import RECALL_GRID
from teabud_mm.figures import saved_figure

COSTS = dict(fused_params=("Params (M)", 1e6), gflops=("GFLOPs", 1), size_mb=("Size (MB)", 1))
MAX_COLUMNS, PHOTOS = 8, 4


def radar_values(outcomes: Sequence[RowResult]) -> tuple[np.ndarray, np.ndarray]:
    """Return each axis's value and radius for each row.

    The radius is the ratio to the best row, so a small difference looks small.
    """
    scores = np.array([[outcome.mean(key) for outcome in outcomes] for key in SCORES])
    costs = np.array([[getattr(x.size, key) / COSTS[key][1] for x in outcomes] for key in COSTS])
    best_score = np.maximum(scores.max(1, keepdims=True), 1e-12)
    radii = [scores / best_score, costs.min(1, keepdims=True) / np.maximum(costs, 1e-12)]
    return np.vstack([scores, costs]), np.vstack(radii)


def plot_radar(outcomes: Sequence[RowResult], path: Path) -> None:
    """Draw YOLO-LMTB's Figure 7."""
    values, radii = radar_values(outcomes)
    titles = [*SCORES.values(), *(title for title, _ in COSTS.values())]
    angles = np.linspace(0, 2 * np.pi, len(values) + 1)
    with saved_figure(path, (7.5, 7.5), pdf=True) as figure:
        axes = figure.add_subplot(projection="polar")
        lines = []
        for radius in np.vstack([radii, radii[:1]]).T:
            lines += axes.plot(angles, radius, marker="o", markersize=3)
            axes.fill(angles, radius, alpha=0.08)
        spans = zip(titles, values.min(1), values.max(1), strict=True)
        axes.set_xticks(angles[:-1], [f"{x}\n{low:.3g} to {high:.3g}" for x, low, high in spans])
        axes.set(
            ylim=(0, 1.08),
            yticks=[0.25, 0.5, 0.75, 1],
            title="Ratio to the best row; further out is better",
        )
        axes.tick_params(pad=22)
        figure.legend(lines, [x.title for x in outcomes], loc="outside lower center", ncols=3)


def plot_curves(outcomes: Sequence[RowResult], path: Path) -> None:
    with saved_figure(path, (11, 5), pdf=True) as figure:
        for axes, key in zip(figure.subplots(1, len(MAPS)), MAPS, strict=True):
            lines = []
            for outcome in outcomes:
                epochs, by_seed = zip(*sorted(outcome.curves[key].items()), strict=True)
                lines += axes.plot(epochs, list(map(np.mean, by_seed)), marker=".", markersize=3)
                axes.fill_between(
                    epochs, list(map(min, by_seed)), list(map(max, by_seed)), alpha=0.2
                )
            axes.set(xlabel="epoch", ylabel=f"{SCORES[key]} on val (%), mean and range over seeds")
        figure.legend(lines, [x.title for x in outcomes], loc="outside lower center", ncols=4)


def plot_pr_curves(outcomes: Sequence[RowResult], path: Path) -> None:
    with saved_figure(path, (8, 5), pdf=True) as figure:
        axes = figure.subplots()
        lines = [axes.plot(RECALL_GRID, outcome.pr_curve)[0] for outcome in outcomes]
        names = [f"{outcome.title}: {outcome.mean('map50'):.1f}" for outcome in outcomes]
        axes.legend(lines, names, title="mAP50 (%)", loc="upper left", bbox_to_anchor=(1, 1))
        title = f"IoU 0.5 on the {outcomes[0].split} split, mean over classes and seeds"
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02), title=title)
        axes.grid(alpha=0.3)


def plot_detections(outcomes: Sequence[RowResult], labelled: LabelledSet, path: Path) -> None:
    """Draw YOLO-LMTB's Figure 6: a row for each photo, and a column for each model's first seed."""
    columns, images = [], labelled.splits[outcomes[0].split]
    for outcome in outcomes[:MAX_COLUMNS]:
        metrics = json.loads((outcome.scores_folder / "metrics.json").read_bytes())
        results = read_predictions(
            outcome.scores_folder / "predictions.json", images, labelled.classes
        )
        columns.append(as_predicted(results, metrics["confidence"], metrics["nms_iou"]))
    # A photo that was left out of the score has no detections.
    scored = [
        x for x, own in enumerate(zip(*columns, strict=True)) if any(len(y.found) for y in own)
    ]
    panels = [
        Panel(
            images[x],
            f"{outcome.title}: {len(column[x].found)} found, {len(images[x].objects)} labelled",
            column[x].found,
            images[x].objects,
        )
        for x in spread(scored or [0], PHOTOS)
        for outcome, column in zip(outcomes, columns, strict=False)
    ]
    draw_sheet(
        panels, labelled.classes, "labels", "Each model at its own threshold", path, len(columns)
    )
