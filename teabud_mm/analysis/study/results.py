"""A row's scores over its seeds, and whether two rows really differ."""

import csv
import json
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.stats import ttest_ind

from teabud_mm.analysis.complexity import Complexity, measure
from teabud_mm.analysis.study.plan import Row
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.config.input_size import input_side
from teabud_mm.config.values import nested_dicts
from teabud_mm.devices import current_device
from teabud_mm.engine.latency import measure_latency
from teabud_mm.engine.work_dir import BEST
from teabud_mm.evaluation.report import PAPERS
from teabud_mm.inference import load_detector
from teabud_mm.registry import short_type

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
        size, speed: None for a row that was given as a file of predictions.
        modules: The types of block in its backbone and neck.
        scores_folder: Where its first seed's metrics and predictions are.
    """

    title: str
    size: Complexity | None
    scores: dict[str, np.ndarray]
    curves: dict[str, dict[int, list[float]]]
    split: str = "val"
    images: int = 0
    left_out_images: int = 0
    pr_curve: Sequence[float] = ()
    speed: dict | None = None
    modules: tuple[str, ...] = ()
    scores_folder: Path = Path()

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


def read_outcome(row: Row, seeds: Sequence[int], photo: Path) -> RowResult:
    """Gather a row's runs. Its speed is measured now, on ``photo``, when no run is training."""
    curves: dict[str, dict[int, list[float]]] = {key: defaultdict(list) for key in MAPS}
    for seed in seeds:
        for epoch in csv.DictReader(
            (row.run_folder(seed) / "history.csv").read_text().splitlines()
        ):
            for key in filter(epoch.get, MAPS):
                curves[key][int(epoch["epoch"])].append(100 * float(epoch[key]))
    checkpoint, side = read_checkpoint(row.run_folder(seeds[0]) / BEST), input_side(row.cfg)
    detector = load_detector(row.cfg, checkpoint)
    size = measure(detector, side)
    detector.to(
        current_device(),
        memory_format=getattr(detector.data_preprocessor, "layout", torch.preserve_format),
    )
    parts = nested_dicts([row.cfg.model.backbone, row.cfg.model.neck])
    return replace(
        read_scores(row.title, [row.metrics_file(seed) for seed in seeds]),
        size=size,
        curves=curves,
        speed=measure_latency(detector, photo, side, checkpoint.confidence),
        modules=tuple(
            dict.fromkeys(
                short_type(part) for part in parts if str(part.get("type")).rpartition(".")[0]
            )
        ),
    )


def read_scores(title: str, files: Sequence[Path]) -> RowResult:
    """Gather the metrics.json of each seed."""
    metrics = [json.loads(file.read_bytes()) for file in files]
    return RowResult(
        title,
        None,
        {key: 100 * np.array([run[key] for run in metrics]) for key in KEYS},
        {},
        **{key: metrics[0][key] for key in ("split", "images", "left_out_images")},
        pr_curve=np.mean([run["pr_curve"] for run in metrics], 0).tolist(),
        scores_folder=files[0].parent,
    )
