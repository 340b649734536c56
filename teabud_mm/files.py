"""Writing a file whole or not at all, and knowing a file again."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from teabud_mm.errors import UserError

PARTIAL_SUFFIX = ".partial"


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


def file_key(path: Path) -> int:
    """Return a number by which a file is known when moved or renamed, without reading all of it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(size // 2)
        digest = hashlib.sha256(b"%d %b" % (size, file.read(8192))).digest()
    return int.from_bytes(digest[:7], "big")


def write_json(path: Path, content: object, indent: int | None = 2) -> None:
    write_atomically(path, f"{json.dumps(content, indent=indent)}\n".encode())


def refuse_existing(target: Path) -> None:
    if os.path.lexists(target):
        raise UserError(f"{target} exists; name a new file")


def below_common_folder(paths: Sequence[Path]) -> list[Path]:
    """Return each path without the folders that all share. Paths may lie on different drives."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100
    shared = len(os.path.commonprefix([own[:-1] for own in parts]))  # noqa: RUF071
    return [
        Path(*own[shared:]) if shared else Path(own[0].strip(":\\/"), *own[1:]) for own in parts
    ]


def as_valid_text(name: str) -> str:
    """A zip from Windows may leave a file's name in another encoding, which no chart can show."""
    return name.encode(errors="replace").decode()
