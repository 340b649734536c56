"""What the runtime returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teabud_mm.instances import Instances


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a picture came from.

    Attributes:
        source: A file, camera or stream; None for an array or bytes.
        frame: Its number in a video or camera, counted from 0.
        fps: The frame rate of that video or camera.
        captured_at: From a live source, the ``time.time()`` at which the frame arrived.
    """

    source: str | None = None
    frame: int | None = None
    captured_at: float | None = None
    fps: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Origin, Instances):
    """The objects found in one picture, the most confident first, and where it came from.

    Attributes:
        size_wh: The size of the upright picture, in whose pixels the boxes are.
        pixels: The BGR image, or None if it was read from a file.
    """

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
            confidence=self.scores.astype(float).round(5).tolist(),
            class_id=self.class_id.tolist(),
            class_name=[classes[index] for index in self.class_id],
        )
