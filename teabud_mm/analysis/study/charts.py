"""A study's pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from teabud_mm.analysis.study.results import MAPS, SCORES, RowResult
from teabud_mm.figures import saved_figure

COSTS = dict(fused_params=("Params (M)", 1e6), gflops=("GFLOPs", 1), size_mb=("Size (MB)", 1))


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
    with saved_figure(path, (7.5, 7.5)) as figure:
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
    with saved_figure(path, (11, 5)) as figure:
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
