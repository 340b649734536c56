"""A study's pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from teabud_mm.analysis.study.results import MAPS, SCORES, RowResult
from teabud_mm.figures import saved_figure

COSTS = dict(fused_params=("Params (M)", 1e6), gflops=("GFLOPs", 1), size_mb=("Size (MB)", 1))
INNERMOST = 0.3


def plot_radar(outcomes: Sequence[RowResult], path: Path) -> None:
    """YOLO-LMTB's Figure 7. Each axis runs from the worst row to the best, and says so."""
    axes_values = {title: [x.mean(key) for x in outcomes] for key, title in SCORES.items()}
    for key, (title, unit) in COSTS.items():
        axes_values[title] = [-getattr(x.size, key) / unit for x in outcomes]
    values = np.array(list(axes_values.values()))
    worst, best = values.min(1, keepdims=True), values.max(1, keepdims=True)
    radii = 1 - (1 - INNERMOST) * (best - values) / np.maximum(best - worst, 1e-12)
    angles = np.linspace(0, 2 * np.pi, len(values) + 1)
    with saved_figure(path, (7.5, 7.5)) as figure:
        axes = figure.add_subplot(projection="polar")
        lines = []
        for radius in np.vstack([radii, radii[:1]]).T:
            lines += axes.plot(angles, radius, marker="o", markersize=3)
            axes.fill(angles, radius, alpha=0.08)
        spans = zip(axes_values, np.abs(worst[:, 0]), np.abs(best[:, 0]), strict=True)
        axes.set_xticks(angles[:-1], [f"{x}\n{low:.3g} to {high:.3g}" for x, low, high in spans])
        axes.set(ylim=(0, 1.08), yticks=[], title="Further out is better")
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
            axes.set(xlabel="epoch", ylabel=f"{SCORES[key]} (%), mean and range over seeds")
        figure.legend(lines, [x.title for x in outcomes], loc="outside lower center", ncols=4)
