"""The user's cache folder, which holds decoded photos, parsed labels and photo hashes."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from platformdirs import user_cache_path

from teabud_mm.files import PARTIAL_SUFFIX, write_atomically

CACHE_VARIABLE = "TEABUD_CACHE_DIR"
UNUSED_DAYS = 30
NAME_LENGTH = 32
ENTRY_SUFFIX = ".msgpack"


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


def read_entry(kind: str, key: tuple) -> Any:
    """Return the plain data that was stored under ``key``, or None."""
    entry = cache_folder() / kind / entry_name(key, ENTRY_SUFFIX)
    with suppress(OSError, msgspec.DecodeError):
        os.utime(entry)
        return msgspec.msgpack.decode(entry.read_bytes())
    return None


def write_entry(kind: str, key: tuple, content: object) -> None:
    folder = cache_folder() / kind
    with suppress(OSError):  # Without the entry, the next run is only slower.
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            remove_unused(folder, ENTRY_SUFFIX)
            write_atomically(
                folder / entry_name(key, ENTRY_SUFFIX), msgspec.msgpack.encode(content)
            )
