"""Parsed labels kept in the cache folder, so that a large set opens quickly the next time.

One entry covers one request, and is named after the size and times of all its files.
"""

import io
import json
import os
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from teabud_mm.annotations.parsing import Parsed, Request, parse_all
from teabud_mm.annotations.records import LabelledImage, enclosing_folder
from teabud_mm.cache_folder import cache_folder, entry_name, file_stamp, remove_unused
from teabud_mm.files import write_atomically
from teabud_mm.instances import FIELDS, Instances, concatenate

PARSER_VERSION = 2  # Raise it whenever the same files would give other records.
RECORDS = ("objects", "ignored")
# File times are coarse: what changed this recently may change again under the same time.
SETTLE_SECONDS = 2


def parse_cached(request: Request, dataset_folders: frozenset[Path]) -> Parsed:
    folder = cache_folder() / "labels"
    try:
        stamps = [file_stamp(x) if x else None for pair in request.sources.items() for x in pair]
    except OSError:  # Parsing names the file.
        return parse_all(request)
    settings = (request.id_names, request.layout.names, request.classes, request.single_class)
    entry = folder / entry_name((PARSER_VERSION, stamps, settings), ".npz")
    with suppress(OSError, EOFError, ValueError, BadZipFile):
        os.utime(entry)
        return _load(entry, list(request.sources))

    newest = max((max(stamp[2:]) for stamp in stamps if stamp), default=0) / 1e9
    settled = newest < time.time() - SETTLE_SECONDS
    parsed = parse_all(request)
    in_dataset = enclosing_folder(folder, dataset_folders)
    if settled and parsed.images and not parsed.faults and not in_dataset:
        with suppress(OSError):  # The labels are read; only the next opening is slower.
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                remove_unused(folder, entry.suffix)
                write_atomically(entry, _dump(parsed))
    return parsed


def _dump(parsed: Parsed) -> memoryview:
    arrays: dict = dict(
        classes=json.dumps(parsed.classes),
        dropped=parsed.dropped,
        sizes=[image.size_wh for image in parsed.images],
    )
    for name in RECORDS:
        parts = [getattr(image, name) for image in parsed.images]
        arrays |= {f"{name}.{x}": values for x, values in concatenate(parts).fields().items()}
        arrays[f"{name}_ends"] = np.cumsum([0, *map(len, parts)])
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getbuffer()


def _load(entry: Path, paths: list[Path]) -> Parsed:
    with np.load(entry) as arrays:
        columns = []
        for name in RECORDS:
            joined = Instances(
                **{x: arrays[f"{name}.{x}"] for x in FIELDS if f"{name}.{x}" in arrays}
            )
            ends = arrays[f"{name}_ends"].tolist()
            columns.append([joined[start:end] for start, end in pairwise(ends)])
        images = list(map(LabelledImage, paths, map(tuple, arrays["sizes"].tolist()), *columns))
        classes = tuple(json.loads(arrays["classes"].item()))
        return Parsed(classes, images, arrays["dropped"].tolist(), [])
