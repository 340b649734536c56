"""Parsed labels kept in the cache folder, so that a large set opens quickly the next time.

An entry holds what one request read. It is valid for as long as no photo, label or description
in the dataset's folders changes its name, size or times.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np

from teabud_mm.annotations.class_lists import CLASS_LIST_SUFFIXES
from teabud_mm.annotations.data_yaml import YAML_SUFFIXES
from teabud_mm.annotations.label_files import LABEL_SUFFIXES, label_folders
from teabud_mm.annotations.loading import Request, load_dataset
from teabud_mm.annotations.records import LabelledImage, LabelledSet, enclosing_folder
from teabud_mm.cache_folder import cache_folder, read_entry, write_entry
from teabud_mm.errors import DataError
from teabud_mm.images.finding import PICTURE_SUFFIXES, walk
from teabud_mm.instances import Instances, concatenate

PARSER_VERSION = 3  # Raise it whenever the same files would give other records.
WATCHED = (*PICTURE_SUFFIXES, *LABEL_SUFFIXES, *YAML_SUFFIXES, *CLASS_LIST_SUFFIXES)
# File times are coarse: what changed this recently may change again under the same time.
SETTLE_SECONDS = 2


def load_cached(request: Request) -> tuple[LabelledSet, dict[str, float]]:
    """Return the dataset, and the ratios in which its train split is still to be divided."""
    key = (PARSER_VERSION, astuple(request), str(Path.cwd()))
    entry = read_entry("labels", key)
    with suppress(OSError, DataError):  # Something has gone, and reading the set will name it.
        if entry and _state(*entry["watched"])[0] == entry["state"]:
            return _unpack(entry), entry["ratios"]

    started = time.time()
    labelled, ratios, files, neighbours = load_dataset(request)
    if labelled.faults or enclosing_folder(cache_folder(), labelled.folders):
        return labelled, ratios
    watched = [sorted(map(os.fsencode, paths)) for paths in (labelled.folders, files, neighbours)]
    state, newest = _state(*watched)
    if newest < started - SETTLE_SECONDS:
        with suppress(UnicodeError):  # A note may name a file whose name is not valid text.
            write_entry(
                "labels", key, dict(_pack(labelled), watched=watched, state=state, ratios=ratios)
            )
    return labelled, ratios


def _state(folders: list[bytes], files: list[bytes], searched: list[bytes]) -> tuple[bytes, float]:
    """Return a digest of the files' names, sizes and times, and the latest of the times."""
    paths = list(map(os.fsdecode, files))
    for root in folders:
        for folder, names in walk(os.fsdecode(root)):
            paths += [f"{folder}{os.sep}{name}" for name in names if name.lower().endswith(WATCHED)]
    stamps = np.array([(x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in map(os.stat, paths)])
    # A new folder of labels beside the dataset's own would change what is read.
    inside = tuple(folder + os.sep.encode() for folder in folders)
    outside = [x for x in searched if not (x + os.sep.encode()).startswith(inside)]
    paths += [str(x) for parent in outside for x in label_folders(Path(os.fsdecode(parent)))]
    digest = hashlib.sha256(os.fsencode("\0".join(paths)) + stamps.tobytes()).digest()
    return digest, stamps[:, 1:].max() / 1e9


def _pack(labelled: LabelledSet) -> dict:
    entry = {x: getattr(labelled, x) for x in ("classes", "point_names", "settings", "notes")}
    entry["folders"] = list(map(os.fsencode, labelled.folders))
    entry["splits"] = {
        split: dict(
            paths=os.fsencode("\0".join(str(image.path) for image in images)),
            sizes=[image.size_wh for image in images],
            objects=_pack_records([image.objects for image in images]),
            ignored=_pack_records([image.ignored for image in images]),
        )
        for split, images in labelled.splits.items()
    }
    return entry


def _unpack(entry: dict) -> LabelledSet:
    splits = {}
    for split, own in entry["splits"].items():
        paths = _as_paths(os.fsdecode(own["paths"]).split("\0"))
        records = (_unpack_records(own[name]) for name in ("objects", "ignored"))
        splits[split] = list(map(LabelledImage, paths, map(tuple, own["sizes"]), *records))
    folders = frozenset(Path(os.fsdecode(folder)) for folder in entry["folders"])
    return LabelledSet(
        tuple(entry["classes"]),
        splits,
        folders,
        tuple(entry["point_names"]),
        entry["settings"],
        tuple(entry["notes"]),
    )


def _as_paths(texts: list[str]) -> Iterator[Path]:
    """Adding a name to a parsed folder is faster than parsing the whole path."""
    parsed = cache(Path)
    return (
        parsed(folder + separator) / name
        for folder, separator, name in (x.rpartition(os.sep) for x in texts)
    )


def _pack_records(records: list[Instances]) -> dict:
    fields = concatenate(records).fields()
    arrays = {name: (x.dtype.str, x.shape, x.tobytes()) for name, x in fields.items()}
    return dict(arrays=arrays, lengths=list(map(len, records)))


def _unpack_records(packed: dict) -> list[Instances]:
    arrays = {
        name: np.frombuffer(bytearray(content), dtype).reshape(shape)
        for name, (dtype, shape, content) in packed["arrays"].items()
    }
    return Instances(**arrays).split(packed["lengths"])
