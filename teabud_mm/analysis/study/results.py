"""A row's scores over its seeds, and whether two rows really differ."""

import csv
import json
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import ttest_ind

from teabud_mm.analysis.complexity import Complexity, measure
from teabud_mm.analysis.study.plan import Row
from teabud_mm.config.building import build_detector
from teabud_mm.evaluation.report import PAPERS

SCORES = dict(precision="P", recall="R", f1="F1", map50="mAP50", map50_95="mAP50-95")
KEYS = (*SCORES, *(PAPERS + key for key in SCORES))
MAPS = ("map50", "map50_95")
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class RowResult:
    """A row's results.

    Attributes:
        scores: For each key, the percent of each seed on ``split``.
        curves: For each key and epoch, the percent of each seed on the val split.
        images: How many photos were scored.
        left_out_images: How many more were left out, because the model had trained on them.
    """

    title: str
    size: Complexity
    scores: dict[str, np.ndarray]
    curves: dict[str, dict[int, list[float]]]
    split: str = "val"
    images: int = 0
    left_out_images: int = 0

    @property
    def seeds(self) -> int:
        return len(self.scores[MAPS[0]])

    def mean(self, key: str) -> float:
        return float(self.scores[key].mean())

    def deviation(self, key: str) -> float | None:
        return float(self.scores[key].std(ddof=1)) if self.seeds > 1 else None

    def beyond_noise(self, baseline: "RowResult", key: str) -> bool:
        """By Welch's t-test. One seed shows nothing of the noise, and so proves no difference."""
        if min(self.seeds, baseline.seeds) < 2:
            return False
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # Scores that do not vary.
            test = ttest_ind(self.scores[key], baseline.scores[key], equal_var=False)
        return bool(test.pvalue < SIGNIFICANCE)


def read_outcome(row: Row, seeds: Sequence[int]) -> RowResult:
    metrics = [json.loads(row.metrics_file(seed).read_bytes()) for seed in seeds]
    curves: dict[str, dict[int, list[float]]] = {key: defaultdict(list) for key in MAPS}
    for seed in seeds:
        for epoch in csv.DictReader(
            (row.run_folder(seed) / "history.csv").read_text().splitlines()
        ):
            for key in filter(epoch.get, MAPS):
                curves[key][int(epoch["epoch"])].append(100 * float(epoch[key]))
    size = measure(build_detector(row.cfg, len(metrics[0]["per_class"])), row.cfg.imgsz)
    scores = {key: 100 * np.array([run[key] for run in metrics]) for key in KEYS}
    return RowResult(
        row.title,
        size,
        scores,
        curves,
        row.split,
        metrics[0]["images"],
        metrics[0]["left_out_images"],
    )
