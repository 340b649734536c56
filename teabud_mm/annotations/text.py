"""Text files of a dataset."""

from pathlib import Path

from teabud_mm.errors import DataError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError([f"{path}:{line}: not UTF-8 text; save the file as UTF-8"]) from error
    except OSError as error:
        raise DataError([f"{path}: {error.strerror}"]) from error
