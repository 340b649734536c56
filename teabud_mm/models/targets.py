"""A batch's labels, laid out on the host so that the device never has to say how many it has.

Shape letters: G boxes of the batch, L levels, S segments.

The cells whose centres lie strictly inside a box are its candidates. The box numbers them level by
level and row by row, and each number is a slot. Slots are grouped into segments of 64, so that
boxes of any size fit one rectangular tensor.

A worked example. A 32 x 32 image has 4 x 4 cells at stride 8 (numbers 0 to 15) and 2 x 2 at stride
16 (16 to 19). The box (6, 6, 22, 14) holds the centres (12, 12) and (20, 12) at stride 8, and
(8, 8) at stride 16. So it has one segment: the cells 5, 6 and 16, and then -1 in 61 spare slots.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

SEGMENT = 64
# This many segments are held at once, at about 10 kB each. A CPU is fastest within its cache,
# while a GPU wants few, large kernels.
CPU_CHUNK_SEGMENTS = 2**11
GPU_CHUNK_SEGMENTS = 2**16


class Targets(NamedTuple):
    """The labels of a batch. The last box is always an empty one, which owns any spare segments.

    Attributes:
        slots: Five numbers for each box and level: its first slot, the cell of that slot in the
            whole batch, its columns, the cells skipped between two rows, and the end of its slots.
        chunks: The boxes that are worked on together: their range, and their segments' range.
    """

    xyxy: Tensor  # G, 4
    label: Tensor  # G
    slots: Tensor  # 5, G, L
    first_segment: Tensor  # G
    segment_box: Tensor  # S
    chunks: tuple[tuple[int, int, int, int], ...]

    def cells(self, start: int, end: int) -> tuple[Tensor, Tensor]:
        """Return the box of each of these segments, and its cells. Spare slots hold -1."""
        box = self.segment_box[start:end].long()
        segment = torch.arange(start, end, device=box.device) - self.first_segment[box]
        slot = segment[:, None] * SEGMENT + torch.arange(SEGMENT, device=box.device)
        *tables, ends = self.slots[:, box]
        level = torch.searchsorted(ends[:, :-1].contiguous(), slot, right=True)
        first_slot, first_cell, columns, row_gap = (table.gather(1, level) for table in tables)
        offset = slot - first_slot
        cells = first_cell + offset + offset.div(columns, rounding_mode="trunc") * row_gap
        return box, cells.masked_fill_(slot >= ends[:, -1:], -1)


def build_targets(
    rows: np.ndarray,
    levels: Sequence[tuple[int, int, int]],
    device: torch.device,
    pad_shapes: bool = False,
    min_side: float = 0,
) -> Targets:
    """List the candidate cells of each box, and send the lists to ``device``.

    Args:
        rows: Image, class and xyxy of each box.
        levels: Stride, width and height of each.
        pad_shapes: Pad the boxes and segments to powers of two, so that a captured graph is reused.
        min_side: A box takes its cells as if it were at least this many pixels wide and high.
    """
    spare = _power_of_two(len(rows) + 1) - len(rows) if pad_shapes else 1
    rows = np.pad(rows.astype(np.float32), ((0, spare), (0, 0)))
    strides, grid_wh = np.hsplit(np.array(levels), [1])
    box_wh = rows[:, 4:] - rows[:, 2:4]
    margin = np.where(box_wh > 0, (min_side - box_wh).clip(0) / 2, 0)
    in_cells = (rows[:, 2:] + np.hstack([-margin, margin]))[:, None] / strides - 0.5  # G, L, 4
    first = (np.floor(in_cells[..., :2]).astype(int) + 1).clip(0)
    size = (np.minimum(np.ceil(in_cells[..., 2:]).astype(int), grid_wh) - first).clip(0)
    counts, level_cells = size.prod(2), grid_wh.prod(1)
    level_start = rows[:, :1].astype(int) * level_cells.sum() + level_cells.cumsum() - level_cells
    first_cell = level_start + first[..., 1] * grid_wh[:, 0] + first[..., 0]
    ends, columns = counts.cumsum(1), size[..., 0].clip(1)
    slots = np.stack([ends - counts, first_cell, columns, grid_wh[:, 0] - columns, ends])

    segments = (-(-ends[:, -1] // SEGMENT)).clip(1)
    if pad_shapes:
        segments[-1] += _power_of_two(int(segments.sum()) + 1) - segments.sum()
    segment_edges = np.concatenate([[0], segments.cumsum()])
    chunk = segment_edges[:-1] // (
        CPU_CHUNK_SEGMENTS if device.type == "cpu" else GPU_CHUNK_SEGMENTS
    )
    box_edges = [*np.unique(chunk, return_index=True)[1].tolist(), len(rows)]
    chunks = tuple(
        (a, b, int(segment_edges[a]), int(segment_edges[b])) for a, b in pairwise(box_edges)
    )
    segment_box = np.arange(len(rows), dtype=np.int32).repeat(segments)
    arrays = (
        rows[:, 2:].copy(),
        rows[:, 1].astype(np.int64),
        slots,
        segment_edges[:-1],
        segment_box,
    )
    xyxy, label, slot_table, first_segment, owners = (_send(array, device) for array in arrays)
    return Targets(xyxy, label, slot_table, first_segment, owners, chunks)


def _send(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def _power_of_two(count: int) -> int:
    return max(1 << (count - 1).bit_length(), 256)
