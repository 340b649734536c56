"""The one result type of the runtime."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes with supervision's field names. A detector gives the most confident first."""

    xyxy: np.ndarray  # boxes, 4; float32
    confidence: np.ndarray  # boxes; float32
    class_id: np.ndarray  # boxes; int64

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: np.ndarray | slice) -> "Detections":
        return replace(
            self,
            xyxy=self.xyxy[index],
            confidence=self.confidence[index],
            class_id=self.class_id[index],
        )


def join(parts: Sequence[Detections]) -> Detections:
    columns = zip(*((part.xyxy, part.confidence, part.class_id) for part in parts), strict=True)
    return Detections(*map(np.concatenate, columns))
