"""From each photo's label files, in whichever format, to its labels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from teabud_mm.annotations.class_lists import ClassLists
from teabud_mm.annotations.formats.labelme import parse_labelme
from teabud_mm.annotations.formats.labels import Labels, Size
from teabud_mm.annotations.formats.visdrone import is_visdrone, parse_visdrone
from teabud_mm.annotations.formats.voc import parse_voc
from teabud_mm.annotations.formats.yolo import YoloParser
from teabud_mm.annotations.layout import FORMATS, Layout
from teabud_mm.annotations.text import read_text
from teabud_mm.errors import DataError
from teabud_mm.images.decoding import read_size
from teabud_mm.instances import scale_and_shift

SUFFIX_FORMATS = {".txt": "yolo", ".xml": "voc", ".json": "labelme"}
# Two files hold the same box if its sides are this many pixels apart, as rounding leaves them.
SAME_BOX = 2.5


class Photo(NamedTuple):
    """A photo as its files describe it. ``labels`` and ``source`` are None if no file labels it."""

    path: Path
    size_wh: Size
    labels: Labels | None
    source: Path | None


class LabelParser:
    """Reads photos one by one, and gathers the faults of all."""

    def __init__(self, layout: Layout, class_lists: ClassLists) -> None:
        self._layout, self._class_lists, self._yolo = layout, class_lists, YoloParser()
        self._faults: list[str] = []

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(self._faults + self._yolo.faults()))

    def read(self, image: Path) -> Photo | None:
        """Return None if the photo or its labels have a fault."""
        finder, known, size_wh = self._layout.finder, len(self._faults), None
        if image in finder.faults and not self._layout.named_labels:
            self._faults.append(finder.faults[image])
        try:
            size_wh = read_size(image)
        except DataError as error:
            self._faults += error.faults
        found = {}
        for source in self._sources(image):
            try:
                if labels := self._parse(image, source, size_wh):
                    found[source] = labels
            except DataError as error:
                self._faults += error.faults
        if not size_wh or len(self._faults) > known:
            return None
        if not found:
            return Photo(image, size_wh, None, None)

        # An empty file beside a full one is what a tool leaves when its format is switched.
        full = [x for x in found if len(found[x].boxes)] or list(found)[:1]
        best = max(full, key=lambda source: _detail(found[source]))
        for other in full:
            if other != best and not _agree(found[best], found[other], size_wh):
                self._faults.append(
                    f"{best} and {other} label {image.name} differently. Remove the outdated one, "
                    f"or name the right `format` in data.yaml ({', '.join(FORMATS)})"
                )
                return None
        return Photo(image, size_wh, found[best], best)

    def _sources(self, image: Path) -> list[Path]:
        layout, sources = self._layout, self._layout.finder.sources(image)
        collections = layout.finder.collections
        if layout.named_labels:
            sources = [source for source in sources if source in collections] or sources
        if layout.format:
            formats = (
                collections[x].format if x in collections else SUFFIX_FORMATS[x.suffix.lower()]
                for x in sources
            )
            sources = [
                x for x, own in zip(sources, formats, strict=True) if own == layout.format
            ] or sources
        return sources

    def _parse(self, image: Path, source: Path, size_wh: Size | None) -> Labels | None:
        """Without the photo's size, only a YOLO file can still be checked."""
        finder, suffix = self._layout.finder, source.suffix.lower()
        if suffix == ".txt":
            text = read_text(source, finder.encoding)
            if not is_visdrone(text):
                return self._yolo.parse(source, text, self._class_lists.scheme(source.parent))
            return parse_visdrone(source, text, size_wh) if size_wh else None
        if not size_wh:
            return None
        if source in finder.collections:
            return finder.collections[source].labels(image, size_wh)
        return (parse_voc if suffix == ".xml" else parse_labelme)(source, finder.encoding, size_wh)


def _detail(labels: Labels) -> tuple:
    """Among files that agree, the one that says most is used."""
    return bool(labels.point_names), labels.classes is not None, labels.ignored.any()


def _agree(first: Labels, second: Labels, size_wh: Size) -> bool:
    """Say whether each object of either file is in the other, as an object or an ignored box."""
    # Class names count only if both files use the same ones, and not ids or another language.
    shared = {*(first.classes or first.names)} & {*(second.classes or second.names)}
    compare_names = first.classes is not None and second.classes is not None and shared
    for own, other in ((first, second), (second, first)):
        mine, theirs = (
            x.boxes.transform(scale_and_shift(size_wh)).clip(*size_wh) for x in (own, other)
        )
        mine = mine[~own.ignored & (mine.wh > SAME_BOX).all(1)]
        same = np.abs(mine.xyxy[:, None] - theirs.xyxy).max(2, initial=0) <= SAME_BOX
        if compare_names:
            same &= (
                np.array(own.names)[mine.class_id, None] == np.array(other.names)[theirs.class_id]
            )
        if not same.any(1).all():
            return False
    return True
