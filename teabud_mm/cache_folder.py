"""The user's cache folder, which holds decoded photos and parsed labels."""

import hashlib
import os
import time
from pathlib import Path

from platformdirs import user_cache_path

from teabud_mm.files import PARTIAL_SUFFIX

CACHE_VARIABLE = "TEABUD_CACHE_DIR"
UNUSED_DAYS = 30
NAME_LENGTH = 32


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("teabud_mm")).absolute()


def file_stamp(path: Path) -> tuple[str, int, int, int]:
    """Identify a file's state. The change time catches a copy that kept its size and date."""
    stat = path.stat()
    return str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def entry_name(key: tuple, suffix: str) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:NAME_LENGTH] + suffix


def remove_unused(folder: Path, suffix: str) -> None:
    """Delete old entries, and what killed writers left. The caller holds the folder's lock."""
    oldest = time.time() - UNUSED_DAYS * 86400
    for path in folder.glob(f"{'[0-9a-f]' * NAME_LENGTH}{suffix}*"):
        if path.suffix == PARTIAL_SUFFIX or path.stat().st_mtime < oldest:
            path.unlink()
