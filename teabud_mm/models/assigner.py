"""Task-aligned assignment that visits only the cells inside each box.

Shape letters: B images, A cells of an image, K classes, G boxes of the batch, and S segments of a
chunk (see targets.py).

A worked example, with ``topk=2``, ``alpha=1`` and ``beta=1``. The metric is score times IoU:

    cell  score   IoU with box A   metric A   IoU with box B   metric B
    0     0.5     0.8              0.40       outside
    1     0.9     0.6              0.54       0.7              0.63
    2     0.2     0.5              0.10       0.9              0.18

Box A claims cells 1 and 0, and box B cells 1 and 2. Cell 1 is claimed twice, and goes to B, which
it overlaps more. A cell's target score is its metric, scaled so that the best cell of a box gets
that box's best IoU. So cell 0 gets 0.8, cell 1 gets 0.9, and cell 2 gets 0.9 * 0.18 / 0.63.
"""

from typing import NamedTuple

import torch
from mmyolo.models.losses import bbox_overlaps
from torch import Tensor, nn

from teabud_mm.errors import ConfigError
from teabud_mm.models.targets import SEGMENT, Targets, build_targets
from teabud_mm.registry import TASK_UTILS

LOW_BITS = 2**32 - 1


class Positives(NamedTuple):
    """The G x topk assigned cells. Rows that are not ``real`` are padding, with a score of 0."""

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
        topk: How many cells a box claims.
        alpha: The exponent of the class score.
        beta: The exponent of the CIoU.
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
        if not 1 <= topk <= SEGMENT:
            raise ConfigError(f"topk segments from 1 to {SEGMENT}, not {topk}")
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
        for first_box, end_box, first_segment, end_segment in targets.chunks:
            box, cell = targets.cells(first_segment, end_segment)
            box, spare, cell = box[:, None], cell < 0, cell.clamp(min=0)
            overlap, metric = measure(box, cell)
            # The key sorts by IoU. Between equal IoUs, the earlier box wins.
            fit = (_bits(overlap) << 32 | (LOW_BITS - box)).masked_fill(spare, 0)
            best_fit.scatter_reduce_(0, cell.flatten(), fit.flatten(), "amax")
            top, slot = metric.masked_fill(spare, 0).topk(topk)  # S, topk
            finalists = torch.where(top > 0, cell.gather(1, slot), -1).flatten()
            order = (box << 32 | (LOW_BITS - _bits(top))).flatten().argsort(stable=True)
            starts = (targets.first_segment[first_box:end_box, None] - first_segment) * topk
            claimed.append(finalists[order[starts + torch.arange(topk, device=device)]])

        cell = torch.cat(claimed).flatten()
        place, real, cell = torch.arange(len(cell), device=device), cell >= 0, cell.clamp(min=0)
        claims = torch.zeros_like(best_fit).scatter_add_(0, cell, real.long())[cell]
        # If several boxes claim one cell, keep one claim, and give it to the highest IoU.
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
        """Return a target for every cell, as MMYOLO's own heads expect."""
        real = pad_bbox_flag[..., 0].bool()
        rows = torch.cat([real.nonzero()[:, :1], gt_labels[real], gt_bboxes[real]], 1)
        strides, counts = priors[:, 2].unique_consecutive(return_counts=True)
        grid_wh = (priors[counts.cumsum(0) - 1, :2] / strides[:, None]).ceil()
        levels = torch.cat([strides[:, None], grid_wh], 1).long().tolist()
        targets = build_targets(rows.cpu().numpy(), levels, rows.device, min_side=self.min_side)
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
