"""Finding photos in folders."""

import fnmatch
import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from teabud_mm.errors import DataError
from teabud_mm.outputs import written_names

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")
HEIF_SUFFIXES = (".heic", ".heif", ".hif", ".avif")
IMAGE_SUFFIXES = (*JPEG_SUFFIXES, *HEIF_SUFFIXES, ".png", ".bmp", ".tif", ".tiff", ".webp")
# These look like photos too. They cannot be read, so each must be named rather than skipped.
RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef", ".raw")
UNREADABLE_SUFFIXES = (
    *RAW_SUFFIXES,
    ".gif",
    ".jp2",
    ".jxl",
    ".psd",
    ".tga",
    ".ppm",
    ".pgm",
    ".exr",
)
PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, *UNREADABLE_SUFFIXES)


def walk(root: str | Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder below ``root`` once, in order, with the names of the user's files in it.

    Links are followed. Hidden files, macOS's leftovers and our own results are left out.
    """
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True, onerror=_unreadable):
        real = os.path.realpath(folder)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        skipped = written_names(folder, files) | {"__MACOSX"}
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in skipped)
        yield folder, sorted(name for name in files if name[0] != "." and name not in skipped)


def list_files(root: Path, suffixes: Sequence[str] = PICTURE_SUFFIXES) -> list[Path]:
    """List the files below ``root`` that have one of these suffixes."""
    return [Path(folder, name) for folder, names in walk(root) for name in select(names, suffixes)]


def select(names: list[str], suffixes: Sequence[str]) -> list[str]:
    """Keep the names with these suffixes. A RAW file beside its JPEG is the same photo."""
    endings = tuple(suffixes)
    names = [name for name in names if name.lower().endswith(endings)]
    raw = {name for name in names if name.lower().endswith(RAW_SUFFIXES)}
    developed = {name.rpartition(".")[0] for name in names if name not in raw} if raw else set()
    return [x for x in names if x not in raw or x.rpartition(".")[0] not in developed]


def match_files(pattern: Path, suffixes: Sequence[str]) -> list[Path]:
    """List the files that a glob pattern matches, by the rules of :func:`walk`.

    Python's own ``**`` goes round a loop of links until the system stops it.
    """
    *folder_parts, last = (*pattern.parts, "*") if pattern.name == "**" else pattern.parts
    folders = [Path()]
    for part in folder_parts:
        if part == "**":
            folders = [Path(below) for folder in folders for below, _ in walk(folder)]
        elif glob.has_magic(part):
            folders = [x / name for x in folders for name in fnmatch.filter(_listing(x), part)]
        else:
            folders = [folder / part for folder in folders]
        folders = list(filter(Path.is_dir, folders))
    found = (
        x / name for x in folders for name in select(fnmatch.filter(_listing(x), last), suffixes)
    )
    return [path for path in found if not path.is_dir()]


def _listing(folder: Path) -> list[str]:
    names = [path.name for path in folder.iterdir()]
    return sorted({name for name in names if name[0] != "."} - written_names(folder, names))


def _unreadable(error: OSError) -> None:
    raise DataError([f"{error.filename}: {error.strerror}"])
