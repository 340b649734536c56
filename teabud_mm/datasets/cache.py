"""Photos decoded once, at training size, into files that every process maps into memory.

Each photo has a file of its own, named after the photo's path, size and times, and put in
place by a rename. So a changed photo misses, a kill leaves no half entry, and splits, ranks
and later runs share what they have in common. The system may drop the pages at any time.
"""

import errno
import mmap
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from teabud_mm.annotations import LabelledImage
from teabud_mm.cache_folder import (
    CACHE_VARIABLE,
    cache_folder,
    entry_name,
    file_stamp,
    remove_unused,
)
from teabud_mm.errors import DataError, UserError
from teabud_mm.files import write_atomically
from teabud_mm.images.decoding import decode
from teabud_mm.images.geometry import fit_long_side
from teabud_mm.parallel import map_in_threads

DECODER_VERSION = 2  # Raise it whenever decode() gives other pixels.
SUFFIX = ".bgr"


class ImageCache:
    """The entries of one image size: ``long_side``, or each photo's own times ``scale``."""

    def __init__(self, long_side: int, scale: float | None = None) -> None:
        self.long_side, self.scale = long_side, scale
        self.folder = cache_folder() / "images"

    def side_of(self, size_wh: tuple[int, int]) -> int:
        return max(round(max(size_wh) * self.scale), 1) if self.scale else self.long_side

    def size_of(self, size_wh: tuple[int, int]) -> tuple[int, int]:
        return fit_long_side(size_wh, self.side_of(size_wh))

    def fill(self, images: Sequence[LabelledImage]) -> list[str]:
        """Decode the images that are not here yet, and return every image's entry."""
        names = list(map(self._entry, images))
        entries = dict(zip(names, images, strict=True))
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if self._missing(entries):
                # The system frees the lock when its holder dies. A waiter finds the work done.
                with FileLock(self.folder / "lock"):
                    remove_unused(self.folder, SUFFIX)
                    self._decode_all(self._missing(entries))
        except OSError as error:
            raise UserError(
                f"cannot write the image cache in {self.folder}: {error.strerror}. "
                f"Free some space there, or set {CACHE_VARIABLE} to another folder"
            ) from error
        return names

    def read(self, entry: str, path: str, size_wh: tuple[int, int]) -> np.ndarray:
        """Return the BGR pixels of an entry. Writing to them does not reach the file."""
        width, height = self.size_of(size_wh)
        try:
            with open(entry, "rb", buffering=0) as file:  # noqa: PTH123
                pixels = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        except FileNotFoundError:  # Caches get cleaned at any time; that must not end a run.
            return decode(Path(path), self.side_of(size_wh))
        return np.frombuffer(pixels, np.uint8).reshape(height, width, 3)

    def _entry(self, image: LabelledImage) -> str:
        key = (file_stamp(image.path), self.side_of(image.size_wh), DECODER_VERSION)
        return str(self.folder / entry_name(key, SUFFIX))

    def _size(self, image: LabelledImage) -> int:
        width, height = self.size_of(image.size_wh)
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

    def _decode_all(self, entries: dict[str, LabelledImage]) -> None:
        needed = sum(map(self._size, entries.values()))
        if needed > shutil.disk_usage(self.folder).free:
            raise OSError(errno.ENOSPC, f"it needs {needed / 1e6:,.0f} MB, more than is free")
        results = map_in_threads(self._decode_one, list(entries.items()), "Decoding photos")
        faults = [fault for faults in results for fault in faults]
        if faults:
            raise DataError(faults)

    def _decode_one(self, job: tuple[str, LabelledImage]) -> list[str]:
        entry, image = job
        try:
            pixels = decode(image.path, self.side_of(image.size_wh))
        except DataError as error:
            return error.faults
        write_atomically(Path(entry), pixels.data)
        return []
