"""What the formats share in which one file labels many photos."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from teabud_mm.annotations.formats.labels import Labels, Size
from teabud_mm.annotations.paths import LABEL_FOLDERS, ImageFinder
from teabud_mm.annotations.text import parse_each


class LabelCollection(ABC):
    """One file that labels many photos. They lie below its folder, or beside `annotations`.

    Attributes:
        format: The format's name, as `format` in a data.yaml gives it.
        entries: For each photo that the file labels, its entry.
    """

    format: str

    def __init__(self, path: Path, entries: Iterable[tuple[object, str, Any]]) -> None:
        """``entries`` are each photo's place in the file, its name there, and its entry."""
        self.path, folder = path, path.parent
        self.root = folder.parent if folder.name.lower() in LABEL_FOLDERS else folder
        finder = ImageFinder(self.root)
        self.entries: dict[Path, Any] = {}

        def locate(named: tuple[str, Any]) -> None:
            image = finder.find(named[0], hint=f"{folder.name}/{path.stem}")
            if self.entries.setdefault(image, named[1]) is not named[1]:
                raise ValueError("another image has the same file")

        parse_each(path, ((place, (name, entry)) for place, name, entry in entries), locate)

    @abstractmethod
    def labels(self, image: Path, size_wh: Size) -> Labels | None:
        """Return None if the file lists the photo, but nobody has labelled it yet."""
