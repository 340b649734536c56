"""A quiet console. MMEngine's own lines go to the log file only."""

import logging
from pathlib import Path

import mmengine
from tqdm import tqdm

MMENGINE = str(Path(mmengine.__file__).parent)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        routine = record.levelno < logging.WARNING and record.pathname.startswith(MMENGINE)
        if not routine:
            prefix = "Warning: " * (record.levelno >= logging.WARNING)
            tqdm.write(prefix + record.getMessage())  # This keeps a progress bar whole.


def quieten(logger: logging.Logger) -> None:
    """Replace the console's handler. With ``log_level="DEBUG"``, MMEngine's stays."""
    for handler in list(logger.handlers):
        if type(handler) is logging.StreamHandler and handler.level > logging.DEBUG:
            logger.handlers[logger.handlers.index(handler)] = console = _Console(handler.level)
            console.filters = handler.filters
