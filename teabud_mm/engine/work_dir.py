"""The files of a training run."""

from pathlib import Path

from teabud_mm.evaluation.report import REPORT_FILES
from teabud_mm.figures import chart_files
from teabud_mm.files import write_atomically
from teabud_mm.outputs import OutputFolder

BEST = "best.pth"
LAST = "last.pth"
CONFIG = "config.py"
HISTORY = "history.csv"
CURVES = chart_files("training_curves")
RUN_FILES = (BEST, LAST, CONFIG, HISTORY, *CURVES, *REPORT_FILES)
TEST_CONFIG = "test_config.py"


def run_folder(path: str | Path) -> OutputFolder:
    """``train`` and ``test`` share one list, because MM's test.py writes into the run's folder."""
    return OutputFolder(path, "run")


def begin_run(folder: OutputFolder, config: bytes) -> Path | None:
    """Write a new run's config, and return where an earlier run was moved to."""
    archive = folder.claim(RUN_FILES, outdated=folder.written)
    write_atomically(folder.path / CONFIG, config)
    return archive


def continue_run(folder: OutputFolder, config: bytes, keep_best: bool) -> Path | None:
    """Prepare the folder that holds the last.pth from which a run goes on."""
    # A copied folder may have lost its list. All but the config then belong to that last.pth.
    folder.adopt(set(RUN_FILES) - {CONFIG})
    outdated = [*REPORT_FILES, *CURVES, *([] if keep_best else [BEST])]
    file = folder.path / CONFIG
    if not file.exists() or (CONFIG in folder.written and file.read_bytes() != config):
        outdated.append(CONFIG)
    archive = folder.claim(outdated)
    if CONFIG in outdated:
        write_atomically(file, config)
    return archive
