"""The files of a training run."""

from pathlib import Path

from teabud_mm.evaluation.report import REPORT_FILES
from teabud_mm.files import archive

BEST = "best.pth"
LAST = "last.pth"
RUN_FILES = (BEST, LAST, "config.py", "history.csv", "training_curves.png", *REPORT_FILES)


def shelve_earlier_run(work_dir: Path) -> Path | None:
    """Move a run that left checkpoints into a subfolder, and return that."""
    if not any((work_dir / name).exists() for name in (BEST, LAST)):
        return None
    return archive(work_dir, RUN_FILES)
