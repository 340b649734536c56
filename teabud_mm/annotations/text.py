"""Text files of a dataset."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from teabud_mm.errors import DataError

Entry = TypeVar("Entry")
Parsed = TypeVar("Parsed")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError([f"{path}:{line}: not UTF-8 text; save the file as UTF-8"]) from error
    except OSError as error:
        raise DataError([f"{path}: {error.strerror}"]) from error


def clean_name(text: str) -> str:
    """One spelling for names that look the same, and no codes that a terminal would obey."""
    return unicodedata.normalize("NFC", " ".join(re.sub(r"[\0-\x1f\x7f-\x9f]", " ", text).split()))


def parse_each(
    path: Path, entries: Iterable[tuple[object, Entry]], parse: Callable[[Entry], Parsed]
) -> list[Parsed]:
    """Parse each (place, entry) of a file. Every ``ValueError`` becomes a fault at its place."""
    parsed, faults = [], []
    for place, entry in entries:
        try:
            parsed.append(parse(entry))
        except ValueError as error:
            faults.append(f"{path}:{place}: {error}")
    if faults:
        raise DataError(faults)
    return parsed


def parse_lines(path: Path, text: str, parse: Callable[[str], Parsed]) -> list[Parsed]:
    """Blank lines are skipped, and so are commas at the end of a line."""
    if "\0" in text:
        raise DataError([f"{path}:1: not UTF-8 text; save the file as UTF-8"])
    lines = (line.strip().rstrip(", \t") for line in text.split("\n"))
    return parse_each(path, ((number, line) for number, line in enumerate(lines, 1) if line), parse)
