"""What every label format is read into."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """One photo. Its size and boxes are in pixels of the upright picture, as a viewer shows it."""

    path: Path
    size_wh: tuple[int, int]
    xyxy: np.ndarray  # boxes, 4; float32
    class_id: np.ndarray  # boxes; int64


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """The splits of a dataset.

    Attributes:
        folders: The folders that hold the photos and labels. Nothing may be written there.
        notes: What the reader dropped or decided, for the log.
    """

    classes: tuple[str, ...]
    splits: dict[str, list[LabelledImage]]
    folders: frozenset[Path]
    notes: tuple[str, ...]

    def __deepcopy__(self, memo: dict) -> "LabelledSet":
        """Nothing changes a set, so the configs that MMEngine keeps copying may share it."""
        return self
