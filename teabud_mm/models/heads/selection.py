"""Thresholds and NMS for a whole batch at once."""

import torch
from mmengine import ConfigDict
from torch import Tensor
from torchvision.ops import batched_nms


def select(boxes: Tensor, scores: Tensor, rules: ConfigDict) -> list[tuple[Tensor, ...]]:
    """Return the boxes, scores and labels that each image keeps, from B, A, 4 and B, A, K.

    NMS is quadratic, and no box suppresses a better one. So it runs on the leading candidates,
    and on more only for an image in which those yield fewer than ``max_per_img``.
    """
    classes = scores.shape[2]
    if not rules.multi_label:
        scores = scores * (
            torch.arange(classes, device=scores.device) == scores.argmax(2, keepdim=True)
        )
    scores = scores.flatten(1)
    passing = (scores > rules.get("score_thr", -1)).sum(1).clamp(max=rules.get("nms_pre", 100_000))
    available, count = passing.tolist(), 4 * rules.max_per_img
    results: list = [None] * len(scores)
    while waiting := [image for image, result in enumerate(results) if result is None]:
        images = torch.tensor(waiting, device=scores.device)
        top, index = scores[images].topk(min(count, max(available)))
        row, rank = (
            (torch.arange(top.shape[1], device=top.device) < passing[images, None]).nonzero().T
        )
        top, index = top[row, rank], index[row, rank]
        xyxy, label = boxes[images[row], index // classes], index % classes
        # torchvision keeps groups apart by offsets that assume no negative corner.
        kept = batched_nms(
            xyxy - boxes.min(), top, row * classes + label, rules.nms.iou_threshold
        ).sort()[0]
        sizes = torch.bincount(row[kept], minlength=len(waiting)).tolist()
        for image, own in zip(waiting, kept.split(sizes), strict=True):
            if len(own) >= rules.max_per_img or available[image] <= count:
                results[image] = tuple(x[own[: rules.max_per_img]] for x in (xyxy, top, label))
        count *= 3
    return results
