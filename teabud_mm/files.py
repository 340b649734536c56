"""Writing results safely: never half a file, one writer at a time, and nothing overwritten."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from teabud_mm.errors import UserError

PARTIAL_SUFFIX = ".partial"
ARCHIVE_PREFIX = "earlier_"


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Replace ``path`` whole or not at all. One process at a time may write a given path."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: object, indent: int | None = 2) -> None:
    write_atomically(path, f"{json.dumps(content, indent=indent)}\n".encode())


def refuse_existing(target: Path) -> None:
    if target.exists():
        raise UserError(f"{target} exists; name a new file")


@contextmanager
def lock_folder(work_dir: Path, option: str = "--work-dir") -> Iterator[None]:
    lock = FileLock(work_dir / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"another run is writing in {work_dir}; pass another {option}") from None
    try:
        yield
    finally:
        lock.release()


def archive(work_dir: Path, names: Sequence[str]) -> Path | None:
    """Move those of ``names`` that exist into a new subfolder, and return that."""
    present = [work_dir / name for name in names if (work_dir / name).exists()]
    if not present:
        return None
    shelf = Path(
        tempfile.mkdtemp(prefix=time.strftime(f"{ARCHIVE_PREFIX}%Y%m%d_%H%M%S_"), dir=work_dir)
    )
    shelf.chmod(work_dir.stat().st_mode)
    for file in present:
        file.rename(shelf / file.name)
    return shelf
