"""Starting the commands that need torch."""

import atexit
import gc
from importlib import import_module


def import_mm_stack() -> None:
    """Keep the garbage collector off its objects as they load and at exit: that takes seconds."""
    gc.disable()
    try:
        import_module("teabud_mm.engine.jobs")
        import_module("teabud_mm.models.heads")
    finally:
        gc.freeze()
        gc.unfreeze()  # Now they count as old, and are rarely swept.
        gc.enable()
    atexit.register(gc.freeze)
