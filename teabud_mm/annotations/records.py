"""What every label format is read into."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from teabud_mm.errors import UserError

ANY_CLASS = -1


def enclosing_folder(path: Path, folders: frozenset[Path]) -> Path | None:
    """The one of ``folders`` that holds ``path``, with links followed."""
    return next((x for x in folders if path.resolve().is_relative_to(x.resolve())), None)


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """One photo. Its size and boxes are in pixels of the upright picture, as a viewer shows it.

    Ignored boxes are not objects. They are COCO's crowds and VOC's difficult objects, each with
    a class, and VisDrone's ignored regions, with ``ANY_CLASS``.
    """

    path: Path
    size_wh: tuple[int, int]
    xyxy: np.ndarray  # boxes, 4; float32
    class_id: np.ndarray  # boxes; int64
    ignored_xyxy: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    ignored_class_id: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def name(self) -> str:
        """The file's name as valid text, even if a zip from Windows left it in another encoding."""
        return self.path.name.encode(errors="replace").decode()


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """The splits of a dataset.

    Attributes:
        folders: The folders that hold the photos and labels. Nothing may be written there.
        coco_files: The json files that the labels came from, if any.
        notes: What the reader dropped or decided, for the log.
        faults: What kept images out of ``splits``. Only ``inspect_dataset`` returns any.
    """

    classes: tuple[str, ...]
    splits: dict[str, list[LabelledImage]]
    folders: frozenset[Path]
    coco_files: tuple[Path, ...]
    notes: tuple[str, ...]
    faults: tuple[str, ...]

    @property
    def images(self) -> list[LabelledImage]:
        return [image for images in self.splits.values() for image in images]

    def refuse_output(self, folder: Path, cure: str) -> None:
        if home := enclosing_folder(folder, self.folders):
            raise UserError(
                f"{folder.absolute()} is inside the dataset's folder {home}, where nothing "
                f"is written; {cure}"
            )

    def __deepcopy__(self, memo: dict) -> "LabelledSet":
        """Nothing changes a set, so the configs that MMEngine keeps copying may share it."""
        return self
