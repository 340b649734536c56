"""Text files of a dataset."""

import codecs
import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree
from xml.parsers.expat import ErrorString

from teabud_mm.errors import DataError

Entry = TypeVar("Entry")
Parsed = TypeVar("Parsed")


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read UTF-8, or the encoding that the user has set. It is never guessed."""
    try:
        text = path.read_text(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        line = (
            error.object.count(b"\n", 0, error.start) + 1
            if isinstance(error, UnicodeDecodeError)
            else 1
        )
        raise _wrong_encoding(path, line, encoding) from error
    except LookupError as error:
        raise DataError([f"{path}: there is no encoding {encoding}"]) from error
    except OSError as error:
        raise DataError([f"{path}: {error.strerror}"]) from error
    if "\0" in text:
        raise _wrong_encoding(path, 1, encoding)
    return text


def _wrong_encoding(path: Path, line: int, encoding: str | None) -> DataError:
    cure = "Save it so, or give its `encoding`: --encoding gbk for files from Chinese Windows"
    return DataError([f"{path}:{line}: not {encoding or 'UTF-8'} text. {cure}"])


def read_json(path: Path, encoding: str | None) -> Any:
    try:
        return json.loads(read_text(path, encoding))
    except json.JSONDecodeError as error:
        raise DataError([f"{path}:{error.lineno}: not valid json: {error.msg}"]) from error
    except (RecursionError, ValueError) as error:
        raise DataError([f"{path}: not valid json: {error}"]) from error


def read_xml(path: Path, encoding: str | None) -> tuple[ElementTree.Element, dict[Any, int]]:
    """Return the outer element, and the line of every element."""
    with path.open("rb") as file:
        head = file.read(200)
    declared = re.match(rb"\s*<\?xml[^>]*encoding=.([\w-]+)", head)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"  # In xml, this mark is a declaration too.
    text = read_text(path, declared[1].decode() if declared else encoding)
    if "<!ENTITY" in text:
        line = text.count("\n", 0, text.index("<!ENTITY")) + 1
        raise DataError([f"{path}:{line}: declares xml entities, which can expand without bound"])
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["start"])
    lines: dict[Any, int] = {}
    try:
        for line, content in enumerate(text.splitlines(keepends=True) or [""], 1):
            parser.feed(content if lines else content.lstrip())
            lines.update((event[-1], line) for event in parser.read_events())
        parser.close()
    except ElementTree.ParseError as error:
        raise DataError([f"{path}:{line}: not valid xml: {ErrorString(error.code)}"]) from error
    return next(iter(lines)), lines


def clean_name(text: str) -> str:
    """Give names that look the same one spelling, and remove control characters."""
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
    lines = (line.strip().rstrip(", \t") for line in text.split("\n"))
    return parse_each(path, ((number, line) for number, line in enumerate(lines, 1) if line), parse)
