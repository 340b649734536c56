"""A batch's labels, laid out on the host so that the device never has to say how many it has.

Shape letters: G boxes of the batch, L levels, R runs. A box numbers the cells whose centres lie
strictly inside it, level by level and row by row. These are its slots, and they come in runs.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

RUN = 64
# Runs held at once, at about 10 kB each. A CPU is fastest within its cache,
# while a GPU wants few, large kernels.
CPU_CHUNK_RUNS = 2**11
GPU_CHUNK_RUNS = 2**16


class Targets(NamedTuple):
    """The last box is always an empty one, which owns any spare runs.

    Attributes:
        slots: For each level, the box's first slot there, that slot's cell in the whole batch,
            its columns, the cells between two of its rows, and the slot that follows its last.
        chunks: The first box, the end of the boxes, the first run and the end of the runs of each.
    """

    xyxy: Tensor  # G, 4
    label: Tensor  # G
    slots: Tensor  # 5, G, L
    first_run: Tensor  # G
    run_box: Tensor  # R
    chunks: tuple[tuple[int, int, int, int], ...]

    def cells(self, start: int, end: int) -> tuple[Tensor, Tensor]:
        """The box of each of these runs, and its cells. Spare slots hold -1."""
        box = self.run_box[start:end].long()
        run = torch.arange(start, end, device=box.device) - self.first_run[box]
        slot = run[:, None] * RUN + torch.arange(RUN, device=box.device)
        *tables, ends = self.slots[:, box]
        level = torch.searchsorted(ends[:, :-1].contiguous(), slot, right=True)
        first_slot, first_cell, columns, row_gap = (table.gather(1, level) for table in tables)
        offset = slot - first_slot
        cells = first_cell + offset + offset.div(columns, rounding_mode="trunc") * row_gap
        return box, cells.masked_fill_(slot >= ends[:, -1:], -1)


def lay_out(
    rows: np.ndarray,
    levels: Sequence[tuple[int, int, int]],
    device: torch.device,
    few_shapes: bool = False,
    min_side: float = 0,
) -> Targets:
    """
    Args:
        rows: Image, class and xyxy of each box.
        levels: Stride, width and height of each.
        few_shapes: Pad the boxes and runs to powers of two, so that a captured graph is reused.
        min_side: A box takes its cells as if it were at least this many pixels wide and high.
    """
    spare = _power_of_two(len(rows) + 1) - len(rows) if few_shapes else 1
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

    runs = (-(-ends[:, -1] // RUN)).clip(1)
    if few_shapes:
        runs[-1] += _power_of_two(int(runs.sum()) + 1) - runs.sum()
    run_edges = np.concatenate([[0], runs.cumsum()])
    chunk = run_edges[:-1] // (CPU_CHUNK_RUNS if device.type == "cpu" else GPU_CHUNK_RUNS)
    box_edges = [*np.unique(chunk, return_index=True)[1].tolist(), len(rows)]
    chunks = tuple((a, b, int(run_edges[a]), int(run_edges[b])) for a, b in pairwise(box_edges))
    run_box = np.arange(len(rows), dtype=np.int32).repeat(runs)
    arrays = (rows[:, 2:].copy(), rows[:, 1].astype(np.int64), slots, run_edges[:-1], run_box)
    xyxy, label, slot_table, first_run, owners = (_send(array, device) for array in arrays)
    return Targets(xyxy, label, slot_table, first_run, owners, chunks)


def _send(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def _power_of_two(count: int) -> int:
    return max(1 << (count - 1).bit_length(), 256)
