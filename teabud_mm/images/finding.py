"""Finding photos in folders."""

import os
from collections.abc import Sequence
from pathlib import Path

from teabud_mm.errors import DataError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")


def list_files(folder: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> list[Path]:
    """List the files with these suffixes below ``folder``. Hidden ones are left out."""
    found, seen, endings = [], set(), tuple(suffixes)
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_unreadable):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        base = Path(parent)
        found += [base / x for x in sorted(files) if x[0] != "." and x.lower().endswith(endings)]
    return found


def _unreadable(error: OSError) -> None:
    raise DataError([f"{error.filename}: {error.strerror}"])
