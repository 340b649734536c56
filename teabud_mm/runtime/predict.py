"""``teabud predict`` as a library call."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from teabud_mm.errors import DataError, UserError
from teabud_mm.outputs import OutputFolder
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.sources import open_source
from teabud_mm.runtime.writers import WRITERS


@dataclass
class Counts:
    pictures: int = 0
    boxes: int = 0
    faults: int = 0


def predict(
    detector: Detector,
    sources: Sequence[str],
    out: Path,
    save: Sequence[str] = ("jsonl", "drawn"),
    limit: int | None = None,
) -> Counts:
    """Write the results in the forms that ``save`` names. A damaged file is reported and skipped.

    What an earlier call left in ``out`` moves into a subfolder: someone may have edited it.
    """
    folder = OutputFolder(out, "predict", "--out")
    names = [name for kind in save for name in WRITERS[kind].names]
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
        total = min(filter(None, (source.length, limit)), default=None)
        for result in tqdm(chain(first, results), total=total, unit=" pictures", disable=None):
            for writer in writers:
                writer.write(result)
            counts.pictures += 1
            counts.boxes += len(result)
    return counts
