"""A run's folder: one writer at a time, never inside the dataset, and nothing overwritten."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from teabud_mm.errors import UserError

BEST = "best.pth"
LAST = "last.pth"
RUN_FILES = (
    BEST,
    LAST,
    "config.py",
    "history.csv",
    "training_curves.png",
    "metrics.json",
    "predictions.json",
    "ground_truth.json",
    "pr_curve.png",
    "f1_curve.png",
    "predictions.jpg",
)


@contextmanager
def sole_writer(work_dir: Path) -> Iterator[None]:
    lock = FileLock(work_dir / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"another run is writing in {work_dir}; pass another --work-dir") from None
    try:
        yield
    finally:
        lock.release()


def shelve_earlier_run(work_dir: Path) -> Path | None:
    """Move a run that left checkpoints into a subfolder, and return that."""
    if not any((work_dir / name).exists() for name in (BEST, LAST)):
        return None
    return shelve(work_dir, RUN_FILES)


def shelve(work_dir: Path, names: Sequence[str]) -> Path | None:
    present = [work_dir / name for name in names if (work_dir / name).exists()]
    if not present:
        return None
    shelf = Path(tempfile.mkdtemp(prefix=time.strftime("earlier_%Y%m%d_%H%M%S_"), dir=work_dir))
    shelf.chmod(work_dir.stat().st_mode)
    for file in present:
        file.rename(shelf / file.name)
    return shelf
