"""The one record of a picture's objects: labels, detections and tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

Self = TypeVar("Self", bound="Instances")
Pair = Sequence[float] | np.ndarray
FIELDS = ("xyxy", "class_id", "confidence", "keypoints", "tracker_id", "xyz")


@dataclass(frozen=True, eq=False)
class Instances:
    """N objects in one picture. Every field has one row for each object, or is None.

    Args:
        xyxy: N x 4. The left, top, right and bottom of each box, in pixels.
        class_id: N indices into the list of class names.
        confidence: N scores from 0 to 1.
        keypoints: N x K x 3. The x, y and visibility of each point. As in COCO, a visibility of
            0 means not labelled, 1 hidden and 2 visible.
        tracker_id: N numbers that stay with an object from frame to frame.
        xyz: N x 3 positions in metres, in the camera's frame.

    Example:
        >>> found = Instances(np.array([[0, 0, 4, 2], [5, 5, 9, 9]]), np.array([0, 1]))
        >>> found[found.class_id == 1].transform(scale_and_shift((2, 2), (1, 0))).xyxy.tolist()
        [[11.0, 10.0, 19.0, 18.0]]
    """

    xyxy: np.ndarray
    class_id: np.ndarray
    confidence: np.ndarray | None = None
    keypoints: np.ndarray | None = None
    tracker_id: np.ndarray | None = None
    xyz: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.xyxy.shape[1:] != (4,):
            raise ValueError(f"xyxy must be N x 4, not {self.xyxy.shape}")
        for name in FIELDS:
            if (values := getattr(self, name)) is not None and len(values) != len(self.xyxy):
                raise ValueError(f"{name} has {len(values)} rows for {len(self.xyxy)} boxes")

    def fields(self) -> dict[str, np.ndarray]:
        """Return the fields that are not None, by name."""
        return {name: values for name in FIELDS if (values := getattr(self, name)) is not None}

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self: Self, index: np.ndarray | slice | list[int]) -> Self:
        return replace(self, **{name: values[index] for name, values in self.fields().items()})

    def split(self, lengths: Sequence[int]) -> list["Instances"]:
        """Cut the record into consecutive parts of these lengths. It undoes ``concatenate``."""
        names, columns = zip(*self.fields().items(), strict=True)
        empty, parts, start = self[:0], [], 0
        for length in lengths:
            part = empty
            if length:
                # The parts of a checked record need no check, which matters for a large dataset.
                part = object.__new__(Instances)
                vars(part).update(
                    zip(names, [x[start : start + length] for x in columns], strict=True)
                )
            parts.append(part)
            start += length
        return parts

    @property
    def scores(self) -> np.ndarray:
        """The confidences. Labels have none, and count as certain."""
        return np.ones(len(self), np.float32) if self.confidence is None else self.confidence

    @property
    def wh(self) -> np.ndarray:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    def transform(self: Self, matrix: np.ndarray) -> Self:
        """Move boxes and points by a 2 x 3 affine matrix. A turned box becomes its upright hull."""
        (xx, xy, right), (yx, yy, down) = matrix.tolist()
        # A negative factor mirrors the box, so each new side then comes from the opposite side.
        factors = [
            [max(xx, 0), max(yx, 0), min(xx, 0), min(yx, 0)],
            [max(xy, 0), max(yy, 0), min(xy, 0), min(yy, 0)],
            [min(xx, 0), min(yx, 0), max(xx, 0), max(yx, 0)],
            [min(xy, 0), min(yy, 0), max(xy, 0), max(yy, 0)],
        ]
        xyxy = self.xyxy @ np.array(factors, float) + (right, down, right, down)
        points = self.keypoints
        if points is not None:
            points = points.copy()
            points[..., :2] = points[..., :2] @ matrix[:, :2].T + matrix[:, 2]
        return self._with(xyxy=xyxy.astype(np.float32), keypoints=points)

    def clip(self: Self, right: float, bottom: float, left: float = 0, top: float = 0) -> Self:
        """Cut the boxes off at these edges, which are usually a picture's width and height."""
        low, high = np.array([[left, top] * 2, [right, bottom] * 2], np.float32)
        return self._with(xyxy=np.minimum(np.maximum(self.xyxy, low), high))

    def _with(self: Self, **fields: np.ndarray | None) -> Self:
        """Like ``replace``, but without the checks, which would slow the loader down."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **fields)
        return changed


NO_INSTANCES = Instances(np.zeros((0, 4), np.float32), np.zeros(0, np.int64))


def concatenate(parts: Sequence[Instances]) -> Instances:
    """Join records into one. Those that are not empty must have the same fields."""
    columns = [part.fields() for part in parts if len(part)] or [(*parts, NO_INSTANCES)[0].fields()]
    if any(own.keys() != columns[0].keys() for own in columns):
        raise ValueError("only records with the same fields can be joined")
    return Instances(**{x: np.concatenate([own[x] for own in columns]) for x in columns[0]})


def scale_and_shift(scale_xy: Pair, shift_xy: Pair = (0, 0)) -> np.ndarray:
    """Return the affine matrix that first scales and then shifts."""
    return np.array([[scale_xy[0], 0, shift_xy[0]], [0, scale_xy[1], shift_xy[1]]], float)
