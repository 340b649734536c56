"""Photos decoded once, at training size, into files that every process maps into memory.

Each photo has a file of its own, named after the photo's path, size and times, and put in
place by a rename. So a changed photo misses, a kill leaves no half entry, and splits, ranks
and later runs share what they have in common. The pages are the kernel's to reclaim.
"""

import errno
import hashlib
import mmap
import os
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm

from teabud_mm.annotations import LabelledImage
from teabud_mm.annotations.images import decode, fit_long_side
from teabud_mm.errors import DataError, UserError
from teabud_mm.files import PARTIAL_SUFFIX, write_atomically

CACHE_VARIABLE = "TEABUD_CACHE_DIR"
DECODER_VERSION = 1  # Raise it whenever decode() gives other pixels.
SUFFIX = ".bgr"
UNUSED_DAYS = 30
MAX_THREADS = 16


def cache_folder() -> Path:
    return (
        Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("teabud_mm")).absolute() / "images"
    )


class ImageCache:
    """The entries of one image size."""

    def __init__(self, long_side: int) -> None:
        self.long_side = long_side
        self.folder = cache_folder()

    def fill(self, images: Sequence[LabelledImage]) -> list[str]:
        """Decode the images that are not here yet, and return every image's entry."""
        entries = {self._entry(image.path): image for image in images}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self._missing(entries):
                # The system frees the lock when its holder dies. A waiter finds the work done.
                with FileLock(self.folder / "lock"):
                    self._remove_unused()
                    self._decode_all(self._missing(entries))
        except OSError as error:
            raise UserError(
                f"cannot write the image cache in {self.folder}: {error.strerror}. "
                f"Free some space there, or set {CACHE_VARIABLE} to another folder"
            ) from error
        return list(entries)

    def read(self, entry: str, path: str, size_wh: tuple[int, int]) -> np.ndarray:
        """Return the BGR pixels of an entry. Writing to them does not reach the file."""
        width, height = fit_long_side(size_wh, self.long_side)
        try:
            with open(entry, "rb", buffering=0) as file:  # noqa: PTH123
                pixels = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        except FileNotFoundError:  # Caches get cleaned at any time; that must not end a run.
            return decode(Path(path), self.long_side)
        return np.frombuffer(pixels, np.uint8).reshape(height, width, 3)

    def _entry(self, path: Path) -> str:
        stat = path.stat()
        # The change time catches a replacement that kept the size and the modification time.
        identity = (str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        key = ascii((identity, self.long_side, DECODER_VERSION)).encode()
        return str(self.folder / (hashlib.sha256(key).hexdigest()[:32] + SUFFIX))

    def _size(self, image: LabelledImage) -> int:
        width, height = fit_long_side(image.size_wh, self.long_side)
        return width * height * 3

    def _missing(self, entries: dict[str, LabelledImage]) -> dict[str, LabelledImage]:
        """Return the entries that are absent or cut short, and mark the others as used."""
        missing = dict(entries)
        for entry, image in entries.items():
            with suppress(FileNotFoundError):
                if Path(entry).stat().st_size == self._size(image):
                    os.utime(entry)
                    del missing[entry]
        return missing

    def _remove_unused(self) -> None:
        oldest = time.time() - UNUSED_DAYS * 86400
        for path in self.folder.glob(f"*{SUFFIX}*"):
            if path.suffix == PARTIAL_SUFFIX or path.stat().st_mtime < oldest:
                path.unlink()

    def _decode_all(self, entries: dict[str, LabelledImage]) -> None:
        needed = sum(map(self._size, entries.values()))
        if needed > shutil.disk_usage(self.folder).free:
            raise OSError(errno.ENOSPC, f"it needs {needed / 1e6:,.0f} MB, more than is free")
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS))
        try:
            results = pool.map(self._decode_one, entries, entries.values())
            progress = tqdm(results, "Decoding photos", len(entries), delay=2, disable=None)
            faults = [fault for faults in progress for fault in faults]
        finally:
            pool.shutdown(cancel_futures=True)
        if faults:
            raise DataError(faults)

    def _decode_one(self, entry: str, image: LabelledImage) -> list[str]:
        try:
            pixels = decode(image.path, self.long_side)
        except DataError as error:
            return error.faults
        write_atomically(Path(entry), pixels.data)
        return []
