"""Finding photos: in folders, and from paths that were typed on any machine."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from teabud_mm.annotations.text import parse_lines, read_text
from teabud_mm.images.finding import list_files

SPLITS = ("train", "val", "test")
TRAINVAL = "trainval"  # Train and val together, as in VOC and in MMYOLO's tutorial.
SPLIT_ALIASES = {name: name for name in (*SPLITS, TRAINVAL)} | dict(
    training="train", valid="val", validation="val", testing="test", train_val=TRAINVAL
)
IMAGE_FOLDERS = ("images", "jpegimages", "image", "imgs", "img")
# VisDrone's `annotations` come first: a conversion beside them has lost the ignored regions.
LABEL_FOLDERS = (
    "annotations",
    "labels",
    "annotation",
    "label",
    "xmls",
    "xml",
    "jsons",
    "json",
    "txt",
)


def loose_name(name: str) -> str:
    """Undo what tools do to a file's name: percent-encoding, another case, a prefix on upload."""
    text = unicodedata.normalize("NFC", unquote(name)).casefold()
    return re.sub("^[0-9a-f]{8}(-|__)", "", text).replace(" ", "_")


def normalised(path: Path) -> Path:
    # Not resolve(): labels lie beside a linked image, not beside the link's target.
    return Path(os.path.abspath(path))  # noqa: PTH100


def typed_path(text: str) -> Path:
    return Path(os.path.expanduser(text.strip().strip('"').replace("\\", "/")))  # noqa: PTH111


@lru_cache(1024)
def split_named_in(text: str) -> str | None:
    """Return the split in a name such as ``instances_val2017`` or ``VisDrone2019-DET-train``."""
    words = re.findall("[a-z]+", re.sub("train[-_ +]val", TRAINVAL, text.lower()))
    named = [SPLIT_ALIASES[word] for word in words if word in SPLIT_ALIASES]
    # VisDrone's test-challenge has no labels, and would pass for background.
    return named[-1] if named and "challenge" not in words else None


class ImageFinder:
    """Tries a path from each of ``bases``, and then looks for its name below ``root``."""

    def __init__(self, root: Path, bases: Sequence[Path] = ()) -> None:
        self.root = root
        self.bases = [*bases, root]

    def find(self, text: str, hint: str = "") -> Path:
        """``hint`` may name the split, for where each split has its own 0001.jpg."""
        typed = typed_path(text)
        for base in self.bases:
            place = os.path.normpath(os.path.join(base, typed))  # noqa: PTH118
            if os.path.isfile(place):  # noqa: PTH113
                return Path(place)

        def likeness(path: Path) -> tuple[int, bool]:
            shared = os.path.commonprefix([path.parts[-2::-1], typed.parts[-2::-1]])  # noqa: RUF071
            folder = str(path.parent.relative_to(self.root))
            return len(shared), split_named_in(folder) == split_named_in(hint)

        same = self._by_name.get(typed.name.lower()) or self._by_name.get(
            f"/{loose_name(typed.name)}", []
        )
        namesakes = sorted(same, key=likeness, reverse=True)
        if not namesakes:
            raise ValueError(f"there is no image {text}")
        if len(namesakes) > 1 and likeness(namesakes[0]) == likeness(namesakes[1]):
            raise ValueError(f"{text} may be {namesakes[0]} or {namesakes[1]}")
        return namesakes[0]

    def read_list(self, path: Path, encoding: str | None = None) -> list[Path]:
        return parse_lines(
            path, read_text(path, encoding), lambda line: self.find(line, hint=path.stem)
        )

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for path in list_files(self.root):
            by_name[path.name.lower()].append(path)
            by_name[path.stem.lower()].append(path)  # VOC's lists leave the extension out.
            by_name[f"/{loose_name(path.name)}"].append(path)  # The slash keeps these keys apart.
        return by_name
