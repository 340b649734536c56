"""``teabud predict`` as a library call."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from teabud_mm.errors import DataError, UserError
from teabud_mm.outputs import OutputFolder
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.results import Result
from teabud_mm.runtime.sources import open_source
from teabud_mm.runtime.writers import SUMMARY, WRITERS, write_summary


@dataclass
class Counts:
    pictures: int = 0
    boxes: int = 0
    faults: int = 0
    # For each folder, video or camera: its pictures, and then its boxes of each class.
    by_source: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, result: Result, classes: int) -> None:
        self.pictures += 1
        self.boxes += len(result)
        source = str(Path(str(result.source)).parent if result.frame is None else result.source)
        own = self.by_source.setdefault(source, np.zeros(1 + classes, int))
        own += [1, *np.bincount(result.class_id, minlength=classes)]

    def table(self, classes: Sequence[str], area: float | None) -> list[list]:
        """Return a heading, a row for each source and one for all. ``area`` is m² a photo."""
        sums = list(self.by_source.items())
        if len(sums) > 1:
            sums.append(("all", np.sum(list(self.by_source.values()), 0)))
        rows: list[list] = [
            ["source", "pictures", "count", "per_picture", *["per_m2"] * bool(area), *classes]
        ]
        for source, (pictures, *by_class) in ((x, own.tolist()) for x, own in sums):
            mean = sum(by_class) / pictures
            rows.append(
                [
                    source,
                    pictures,
                    sum(by_class),
                    round(mean, 2),
                    *([round(mean / area, 2)] if area else []),
                    *by_class,
                ]
            )
        return rows


def predict(
    detector: Detector,
    sources: Sequence[str],
    out: Path,
    save: Sequence[str] = ("jsonl", "drawn"),
    limit: int | None = None,
    area: float | None = None,
) -> Counts:
    """Write the results in the forms that ``save`` names. A damaged file is reported and skipped.

    What an earlier call left in ``out`` moves into a subfolder: someone may have edited it.

    Args:
        area: The ground that one picture shows, in square metres, for a density in summary.csv.
    """
    folder = OutputFolder(out, "predict", "--out")
    names = [SUMMARY, *(name for kind in save for name in WRITERS[kind].names)]
    folder.check(names)
    source = open_source(*sources)
    moving = tuple(os.path.realpath(out / name) + os.sep for name in folder.written)
    if inside := next((x for x in source.files if os.path.realpath(x).startswith(moving)), None):
        raise UserError(f"{inside} lies where the results go; pass another --out")
    counts = Counts()

    def report(fault: DataError) -> None:
        counts.faults += 1
        tqdm.write("\n".join(f"skipped {line}" for line in fault.faults), sys.stderr)

    with ExitStack() as stack:
        results = islice(stack.enter_context(closing(detector.stream(source, report))), limit)
        first = list(islice(results, 1))  # A camera that does not open leaves ``out`` as it was.
        stack.enter_context(folder).claim(names, outdated=folder.written)
        writers = [
            stack.enter_context(WRITERS[kind](out, detector.classes, source.files))
            for kind in dict.fromkeys(save)
        ]
        # This is written even if Ctrl-C ends a camera's run.
        stack.callback(lambda: write_summary(out, counts.table(detector.classes, area)))
        total = min(filter(None, (source.length, limit)), default=None)
        for result in tqdm(chain(first, results), total=total, unit=" pictures", disable=None):
            for writer in writers:
                writer.write(result)
            counts.add(result, len(detector.classes))
    return counts
