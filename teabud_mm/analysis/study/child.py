"""One run of a study, in a process of its own. Nothing heavy is imported before it starts."""

import multiprocessing
import os
import sys
import threading
from pathlib import Path

from teabud_mm.errors import UserError


def run_child(arguments: dict, split: str, environment: dict[str, str], log: Path) -> None:
    """Train or resume, and score the test split if that is the table's ``split``."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.update(environment)  # Torch reads these when it is imported.
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    from teabud_mm.engine import jobs
    from teabud_mm.engine.work_dir import BEST, CONFIG

    try:
        folder = jobs.train(**arguments, resume=True)
        if split == "test":
            jobs.test(str(folder / CONFIG), folder / BEST, split=split, device=arguments["device"])
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def _end_with_parent() -> None:
    """Without this, a run would train on after its study was killed, and hold the GPU."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
