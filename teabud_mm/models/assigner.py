"""Task-aligned assignment that visits only the cells inside each box.

Shape letters: B images, A cells of an image, K classes, G boxes of the batch, r runs of a chunk.
"""

from typing import NamedTuple

import torch
from mmyolo.models.losses import bbox_overlaps
from torch import Tensor, nn

from teabud_mm.models.targets import RUN, Targets, lay_out
from teabud_mm.registry import TASK_UTILS

LOW_BITS = 2**32 - 1


class Positives(NamedTuple):
    """G x topk places, of which those that are not ``real`` have a score of 0."""

    cell: Tensor  # In the whole batch
    xyxy: Tensor
    label: Tensor
    score: Tensor
    real: Tensor


def _bits(values: Tensor) -> Tensor:
    """Non-negative floats sort as their bits do, so a float and an index fit in one sort key."""
    return values.float().view(torch.int32).long().clamp(min=0)


@TASK_UTILS.register_module()
class SparseTaskAlignedAssigner(nn.Module):
    """Ultralytics 8.3's assignment, under the contract of ``BatchTaskAlignedAssigner``.

    Each box claims the ``topk`` cells inside it with the best ``score**alpha * CIoU**beta``.
    A cell claimed twice goes to the box that its prediction overlaps most, among all boxes
    that hold the cell. Memory hardly depends on the number or size of the boxes.

    Args:
        min_side: A thinner box is widened to this many pixels when its cells are listed.
            Otherwise a box that falls between two cell centres is never learnt.
    """

    def __init__(
        self,
        topk: int = 10,
        alpha: float = 0.5,
        beta: float = 6.0,
        eps: float = 1e-9,
        min_side: float = 0,
    ) -> None:
        super().__init__()
        if not 1 <= topk <= RUN:
            raise ValueError(f"topk runs from 1 to {RUN}, not {topk}")
        self.topk = topk
        self.alpha = alpha
        self.beta = beta
        self.eps = eps
        self.min_side = min_side

    @torch.no_grad()
    def positives(self, pred_bboxes: Tensor, pred_scores: Tensor, targets: Targets) -> Positives:
        """No shape here depends on a value, so the host never waits for the device."""
        pred_sides = pred_bboxes.flatten(0, 1).T.contiguous()  # 4, B * A
        device, topk = pred_sides.device, self.topk

        def measure(box: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
            predicted = pred_sides.gather(1, cell.flatten().expand(4, -1)).view(4, *cell.shape)
            overlap = bbox_overlaps(
                predicted.movedim(0, -1), targets.xyxy[box], "ciou", "xyxy"
            ).relu()
            score = pred_scores.take(cell * pred_scores.shape[2] + targets.label[box])
            return overlap, score.pow(self.alpha) * overlap.pow(self.beta)

        best_fit = targets.label.new_zeros(pred_sides.shape[1])
        claimed = []
        for first_box, end_box, first_run, end_run in targets.chunks:
            box, cell = targets.cells(first_run, end_run)
            box, spare, cell = box[:, None], cell < 0, cell.clamp(min=0)
            overlap, metric = measure(box, cell)
            fit = (_bits(overlap) << 32 | (LOW_BITS - box)).masked_fill(
                spare, 0
            )  # The first wins ties.
            best_fit.scatter_reduce_(0, cell.flatten(), fit.flatten(), "amax")
            top, slot = metric.masked_fill(spare, 0).topk(topk)  # r, topk
            finalists = torch.where(top > 0, cell.gather(1, slot), -1).flatten()
            order = (box << 32 | (LOW_BITS - _bits(top))).flatten().argsort(stable=True)
            starts = (targets.first_run[first_box:end_box, None] - first_run) * topk
            claimed.append(finalists[order[starts + torch.arange(topk, device=device)]])

        cell = torch.cat(claimed).flatten()
        place, real, cell = torch.arange(len(cell), device=device), cell >= 0, cell.clamp(min=0)
        claims = torch.zeros_like(best_fit).scatter_add_(0, cell, real.long())[cell]
        # Of a cell's claims, one place stays.
        last = torch.zeros_like(best_fit).scatter_reduce_(0, cell, place * real, "amax")[cell]
        real = real & (last == place)
        box = torch.where(
            real & (claims > 1), LOW_BITS - (best_fit[cell] & LOW_BITS), place // topk
        )
        overlap, metric = (torch.where(real, values, 0) for values in measure(box, cell))
        best_overlap, best_metric = (
            values.new_zeros(len(targets.label)).scatter_reduce_(0, box, values, "amax")[box]
            for values in (overlap, metric)
        )
        score = metric * best_overlap / (best_metric + self.eps)
        return Positives(cell, targets.xyxy[box], targets.label[box], score, real)

    def forward(
        self,
        pred_bboxes: Tensor,  # B, A, 4
        pred_scores: Tensor,  # B, A, K
        priors: Tensor,  # A, 4: x, y and the stride twice
        gt_labels: Tensor,  # B, boxes, 1
        gt_bboxes: Tensor,  # B, boxes, 4
        pad_bbox_flag: Tensor,  # B, boxes, 1
    ) -> dict[str, Tensor]:
        """For MMYOLO's own heads, which want a target for every cell."""
        real = pad_bbox_flag[..., 0].bool()
        rows = torch.cat([real.nonzero()[:, :1], gt_labels[real], gt_bboxes[real]], 1)
        strides, counts = priors[:, 2].unique_consecutive(return_counts=True)
        grid_wh = (priors[counts.cumsum(0) - 1, :2] / strides[:, None]).ceil()
        levels = torch.cat([strides[:, None], grid_wh], 1).long().tolist()
        targets = lay_out(rows.cpu().numpy(), levels, rows.device, min_side=self.min_side)
        found = self.positives(pred_bboxes, pred_scores, targets)
        cell, xyxy, label, score, _ = (values[found.real] for values in found)

        batch_size, cells_per_image, num_classes = pred_scores.shape
        target_labels = label.new_full((batch_size * cells_per_image,), num_classes)
        target_boxes = xyxy.new_zeros(len(target_labels), 4)
        target_scores = score.new_zeros(len(target_labels), num_classes)
        target_labels[cell], target_boxes[cell], target_scores[cell, label] = label, xyxy, score
        return dict(
            assigned_labels=target_labels.view(batch_size, -1),
            assigned_bboxes=target_boxes.view(batch_size, -1, 4),
            assigned_scores=target_scores.view(batch_size, -1, num_classes),
            fg_mask_pre_prior=target_labels.view(batch_size, -1) < num_classes,
        )
