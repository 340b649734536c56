"""Groups that the user names, by a pattern on the file name or by a table."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from teabud_mm.annotations.paths import typed_path
from teabud_mm.annotations.text import read_text
from teabud_mm.errors import DataError, UserError
from teabud_mm.files import as_valid_text, below_common_folder
from teabud_mm.images.finding import IMAGE_SUFFIXES

NO_VALUE = ("", "nan", "n/a", "#n/a")


def named_groups(
    paths: Sequence[Path], group_by: str, column: str | None, encoding: str | None
) -> list[object]:
    """Return each image's group. An image without one is an error, since it could leak unseen."""
    if group_by.lower().endswith(".csv"):
        groups = _from_table(paths, Path(group_by), column, encoding)
    elif column:
        raise UserError("--group-column needs a .csv file as --group-by")
    else:
        groups = _from_pattern(paths, group_by)
    faults = [
        f"{path}: {group_by} gives it {'several groups' if own else 'no group'}"
        for path, own in zip(paths, groups, strict=True)
        if len(own) != 1
    ]
    if faults:
        raise DataError(faults)
    return [next(iter(own)) for own in groups]


def group_names(
    paths: Sequence[Path], group_by: str | None, column: str | None, encoding: str | None = None
) -> list[str]:
    """Return each image's group as text. By default it is the image's folder."""
    if not group_by and not column:
        return [as_valid_text(path.parent.as_posix()) for path in below_common_folder(paths)]
    groups = named_groups(paths, group_by or "", column, encoding)
    return [
        as_valid_text(" ".join(map(str, x)) if isinstance(x, tuple) else str(x)) for x in groups
    ]


def _from_pattern(paths: Sequence[Path], pattern: str) -> list[set]:
    try:
        matches = list(map(re.compile(pattern).search, (path.name for path in paths)))
    except re.error as error:
        raise UserError(f"--group-by {pattern} is not a regular expression: {error}") from error
    return [{match.groups() or match[0]} if match else set() for match in matches]


def _read_rows(table: Path, encoding: str | None) -> list[list[str]]:
    text = read_text(table, encoding)
    try:
        readings = [list(csv.reader(io.StringIO(text), delimiter=mark)) for mark in ",;\t"]
    except csv.Error as error:
        raise DataError([f"{table}: {error}"]) from error
    # Spreadsheets separate by semicolons wherever the comma is the decimal mark.
    rows = max(readings, key=lambda rows: sum(len(row) > 1 for row in rows))
    rows = [[cell.strip() for cell in row] for row in rows if sum(map(bool, row)) > 1]
    if not rows:
        raise DataError([f"{table}: needs a column of images and a column of groups"])
    return rows


def _from_table(
    paths: Sequence[Path], table: Path, column: str | None, encoding: str | None
) -> list[set]:
    """One column names the images, by the ends of their paths, with or without the extension."""
    columns = list(zip_longest(*_read_rows(table, encoding), fillvalue=""))
    stems = {(path.stem,) for path in paths}
    images = max(columns, key=lambda cells: sum(_key(typed_path(x))[-1:] in stems for x in cells))
    others = [cells for cells in columns if cells is not images and any(cells)]
    chosen = [cells for cells in others if not column or _folded(cells[0]) == _folded(column)]
    if len(chosen) != 1:
        titles = ", ".join(cells[0] for cells in others)
        raise UserError(f"pass --group-column with one of {table}'s columns: {titles}")

    by_ending = defaultdict(set)
    for image, group in zip(images, map(_folded, chosen[0]), strict=True):
        if group not in NO_VALUE:
            by_ending[_key(typed_path(image))].add(group)
    by_name = defaultdict(list)
    for ending in by_ending:
        by_name[ending[-1:]].append(ending)

    def groups_of(path: Path) -> set:
        parts = _key(path)
        endings = by_name[parts[-1:]]
        exact = [ending for ending in endings if parts[-len(ending) :] == ending]
        # Rows with the right name but another machine's folders count if they agree.
        return set().union(*(by_ending[ending] for ending in exact or endings))

    return list(map(groups_of, paths))


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def _key(path: Path) -> tuple[str, ...]:
    return (path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path).parts
