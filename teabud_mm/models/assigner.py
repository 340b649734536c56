"""Task-aligned assignment that visits only the cells inside each box.

Shape letters: B images, A cells of an image, K classes, G boxes of the batch, L levels,
g boxes of a chunk, S cell slots of a chunk.
"""

from bisect import bisect_left
from collections.abc import Iterator

import torch
from mmyolo.models.losses import bbox_overlaps
from torch import Tensor, nn

from teabud_mm.registry import TASK_UTILS

# Box-cell pairs held at once, at about 150 bytes each. A CPU is fastest within its cache,
# while a GPU wants few, large kernels.
CPU_CHUNK_PAIRS = 2**17
GPU_CHUNK_PAIRS = 2**22
LAST_BOX = 2**32 - 1


class CellsInBoxes:
    """For each box, the rectangle of cells on each level whose centres lie strictly inside it."""

    def __init__(self, priors: Tensor, boxes: Tensor) -> None:
        strides, cell_counts = priors[:, 2].unique_consecutive(return_counts=True)  # L
        level_ends = cell_counts.cumsum(0)
        grid_wh = (priors[level_ends - 1, :2] / strides[:, None]).ceil().long()  # L, 2
        in_cells = boxes[:, None] / strides[:, None] - 0.5  # G, L, 4
        first = (in_cells[..., :2].floor().long() + 1).clamp(min=0)
        size = (torch.minimum(in_cells[..., 2:].ceil().long(), grid_wh) - first).clamp(min=0)

        # A box numbers its cells 0, 1, ... level by level and row by row: these are its slots.
        counts = size.prod(2)  # G, L
        self.slot_ends = counts.cumsum(1)
        self.slot_starts = self.slot_ends - counts
        self.first_cell = level_ends - cell_counts + first[..., 1] * grid_wh[:, 0] + first[..., 0]
        self.columns = size[..., 0].clamp(min=1)
        self.row_gap = grid_wh[:, 0] - self.columns

    def chunks(self, max_pairs: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield box indices (g) and their cells (g, S). Spare slots hold -1.

        Boxes of similar size go together, so that few slots are spare.
        """
        totals, order = self.slot_ends[:, -1].sort()
        sizes = totals.tolist()
        end = len(sizes)
        while end and sizes[end - 1]:
            slots = sizes[end - 1]
            much_smaller = bisect_left(sizes, (slots + 1) // 2, hi=end)
            start = max(end - max(max_pairs // slots, 1), much_smaller)
            yield order[start:end], self._cells(order[start:end], slots)
            end = start

    def _cells(self, boxes: Tensor, slots: int) -> Tensor:
        slot = torch.arange(slots, device=boxes.device).repeat(len(boxes), 1)  # g, S
        ends = self.slot_ends[boxes]
        level = torch.searchsorted(ends[:, :-1].contiguous(), slot, right=True)
        start, first_cell, columns, row_gap = (
            table[boxes].gather(1, level)
            for table in (self.slot_starts, self.first_cell, self.columns, self.row_gap)
        )
        offset = slot - start
        cells = first_cell + offset + offset.div(columns, rounding_mode="trunc") * row_gap
        return cells.masked_fill_(slot >= ends[:, -1:], -1)


@TASK_UTILS.register_module()
class SparseTaskAlignedAssigner(nn.Module):
    """Ultralytics 8.3's assignment, under the contract of ``BatchTaskAlignedAssigner``.

    Each box claims the ``topk`` cells inside it with the best ``score**alpha * CIoU**beta``.
    A cell claimed twice goes to the box that its prediction overlaps most, among all boxes
    that hold the cell. Memory does not depend on the number or size of the boxes.
    """

    def __init__(
        self, topk: int = 10, alpha: float = 0.5, beta: float = 6.0, eps: float = 1e-9
    ) -> None:
        super().__init__()
        self.topk = topk
        self.alpha = alpha
        self.beta = beta
        self.eps = eps

    @torch.no_grad()
    def forward(
        self,
        pred_bboxes: Tensor,  # B, A, 4
        pred_scores: Tensor,  # B, A, K
        priors: Tensor,  # A, 4: x, y and the stride twice
        gt_labels: Tensor,  # B, boxes, 1
        gt_bboxes: Tensor,  # B, boxes, 4
        pad_bbox_flag: Tensor,  # B, boxes, 1
    ) -> dict[str, Tensor]:
        batch_size, cells_per_image, num_classes = pred_scores.shape
        real = pad_bbox_flag[..., 0].bool()
        boxes, labels = gt_bboxes[real], gt_labels[real][:, 0].long()  # G
        image_starts = real.nonzero()[:, 0] * cells_per_image
        pred_sides = pred_bboxes.flatten(0, 1).T.contiguous()  # 4, B * A
        scores = pred_scores.flatten(0, 1)

        def measure(box: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
            predicted = pred_sides.gather(1, cell.flatten().expand(4, -1)).view(4, *cell.shape)
            overlap = bbox_overlaps(predicted.movedim(0, -1), boxes[box], "ciou", "xyxy").relu_()
            score = scores.take(cell * num_classes + labels[box])
            return overlap, score.pow(self.alpha) * overlap.pow(self.beta)

        claims = labels.new_zeros(len(scores))
        claimant = torch.zeros_like(claims)
        best_fit = torch.zeros_like(claims)
        max_pairs = CPU_CHUNK_PAIRS if boxes.is_cpu else GPU_CHUNK_PAIRS
        for box, cell in CellsInBoxes(priors, boxes).chunks(max_pairs):
            box, spare = box[:, None], cell < 0
            cell = cell.clamp_(min=0) + image_starts[box]
            overlap, metric = measure(box, cell)
            # Non-negative floats sort as their bits do, so one integer maximum finds the best
            # overlap and its box. The first box wins a tie.
            fit = overlap.float().view(torch.int32).long() << 32 | (LAST_BOX - box)
            best_fit.scatter_reduce_(
                0, cell.flatten(), fit.masked_fill_(spare, 0).flatten(), "amax"
            )
            top, slot = metric.masked_fill_(spare, 0).topk(min(self.topk, cell.shape[1]))
            claimed = cell.gather(1, slot).flatten()
            claims.scatter_add_(0, claimed, (top > 0).long().flatten())
            claimant.scatter_add_(0, claimed, ((top > 0) * box).flatten())

        cell = claims.nonzero()[:, 0]
        box = torch.where(claims[cell] == 1, claimant[cell], LAST_BOX - (best_fit[cell] & LAST_BOX))
        overlap, metric = measure(box, cell)
        best_overlap, best_metric = (
            values.new_zeros(len(boxes)).scatter_reduce_(0, box, values, "amax")[box]
            for values in (overlap, metric)
        )

        target_labels = torch.full_like(claims, num_classes)
        target_boxes = boxes.new_zeros(len(scores), 4)
        target_scores = torch.zeros_like(scores)
        target_labels[cell] = labels[box]
        target_boxes[cell] = boxes[box]
        target_scores[cell, labels[box]] = metric * best_overlap / (best_metric + self.eps)
        return dict(
            assigned_labels=target_labels.view(batch_size, -1),
            assigned_bboxes=target_boxes.view(batch_size, -1, 4),
            assigned_scores=target_scores.view(batch_size, -1, num_classes),
            fg_mask_pre_prior=claims.view(batch_size, -1) > 0,
        )
