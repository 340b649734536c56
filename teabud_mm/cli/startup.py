"""Starting the commands that need torch."""

import atexit
import gc
from importlib import import_module


def import_mm_stack() -> None:
    """Import the MM packages with the garbage collector paused, which saves seconds."""
    gc.disable()
    try:
        import_module("teabud_mm.engine.jobs")
        import_module("teabud_mm.models.heads")
    finally:
        gc.freeze()
        gc.unfreeze()  # Now they count as old, and are rarely swept.
        gc.enable()
    atexit.register(gc.freeze)
