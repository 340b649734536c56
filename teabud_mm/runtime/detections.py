"""What the runtime returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

Same = TypeVar("Same", bound="Detections")


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes with supervision's field names. A detector gives the most confident first."""

    xyxy: np.ndarray  # boxes, 4; float32
    confidence: np.ndarray  # boxes; float32
    class_id: np.ndarray  # boxes; int64

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self: Same, index: np.ndarray | slice) -> Same:
        return replace(
            self,
            xyxy=self.xyxy[index],
            confidence=self.confidence[index],
            class_id=self.class_id[index],
        )


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a picture came from.

    Attributes:
        source: A file, camera or stream; None for an array or bytes.
        frame, fps: Its number from 0 in a video or camera, and that one's frame rate.
        captured_at: From a live source, the ``time.time()`` at which the frame arrived.
    """

    source: str | None
    frame: int | None = None
    captured_at: float | None = None
    fps: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Origin, Detections):
    """Boxes in pixels of the upright picture, of ``size_wh``. ``pixels`` is it, unless a file."""

    size_wh: tuple[int, int]
    pixels: np.ndarray | None

    def as_dict(self, classes: Sequence[str]) -> dict:
        timing = dict(frame=self.frame, captured_at=self.captured_at)
        return dict(
            source=self.source,
            **{name: value for name, value in timing.items() if value is not None},
            size_wh=self.size_wh,
            count=len(self),
            xyxy=self.xyxy.astype(float).round(2).tolist(),
            confidence=self.confidence.astype(float).round(5).tolist(),
            class_id=self.class_id.tolist(),
            class_name=[classes[index] for index in self.class_id],
        )


def join(parts: Sequence[Detections]) -> Detections:
    columns = zip(*((part.xyxy, part.confidence, part.class_id) for part in parts), strict=True)
    return Detections(*map(np.concatenate, columns))
