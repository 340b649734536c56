"""What every label format is read into."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from teabud_mm.errors import UserError
from teabud_mm.files import as_valid_text, file_key
from teabud_mm.instances import NO_INSTANCES, Instances

ANY_CLASS = -1


def enclosing_folder(path: Path, folders: frozenset[Path]) -> Path | None:
    """Return the one of ``folders`` that holds ``path``, with links followed."""
    real = Path(os.path.realpath(path))  # Path.resolve() raises on a loop of links.
    return next((x for x in folders if real.is_relative_to(os.path.realpath(x))), None)


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """One photo with its labels, in pixels of the upright picture as a viewer shows it.

    Args:
        path: The photo's file.
        size_wh: Its width and height.
        objects: The labelled objects.
        ignored: Boxes that are not objects: COCO's crowds and VOC's difficult objects, each with
            a class, and VisDrone's ignored regions, with ``ANY_CLASS``.
    """

    path: Path
    size_wh: tuple[int, int]
    objects: Instances
    ignored: Instances = NO_INSTANCES

    @property
    def name(self) -> str:
        """Return the file's name as valid text, even if it is in another encoding."""
        return as_valid_text(self.path.name)


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """The splits of a dataset.

    Attributes:
        folders: The folders that hold the photos and labels. Nothing may be written there.
        point_names: The names of the objects' keypoints, in their order.
        settings: The keys that another data.yaml needs to read the same label files.
        notes: What the reader dropped or decided, for the log.
        faults: What kept images out of ``splits``. Only ``inspect_dataset`` returns any.

    Example:
        >>> labelled = read_dataset("photos")
        >>> first = labelled.splits["train"][0]
        >>> print(first.path, first.objects.xyxy, labelled.classes)
    """

    classes: tuple[str, ...]
    splits: dict[str, list[LabelledImage]]
    folders: frozenset[Path]
    point_names: tuple[str, ...] = ()
    settings: dict = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()

    @property
    def images(self) -> list[LabelledImage]:
        return [image for images in self.splits.values() for image in images]

    def digest(self, splits: Iterable[str]) -> str:
        """Return a text that changes if these splits' photos or labels do, but not if they move."""
        entries = sorted(
            (
                split,
                file_key(x.path),
                *(a.tolist() for own in (x.objects, x.ignored) for a in own.fields().values()),
            )
            for split in splits
            for x in self.splits[split]
        )
        return hashlib.sha256(ascii((self.classes, entries)).encode()).hexdigest()

    def refuse_output(self, folder: Path, cure: str) -> None:
        if home := enclosing_folder(folder, self.folders):
            raise UserError(
                f"{folder.absolute()} is inside the dataset's folder {home}, where nothing "
                f"is written; {cure}"
            )

    def __deepcopy__(self, memo: dict) -> "LabelledSet":
        """Nothing changes a set, so the configs that MMEngine keeps copying may share it."""
        return self
