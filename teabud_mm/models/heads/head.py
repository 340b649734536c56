"""MMYOLO's YOLOv8 head, with a loss that never waits for the device, and batched NMS.

Shape letters: B images, A cells of an image, K classes, P assigned cells.
"""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine import ConfigDict
from mmengine.dist import all_reduce, get_world_size
from mmengine.structures import InstanceData
from mmyolo.models.dense_heads import YOLOv8Head
from torch import Tensor

from teabud_mm.errors import UserError
from teabud_mm.models.assigner import SparseTaskAlignedAssigner
from teabud_mm.models.heads.selection import select
from teabud_mm.models.targets import Targets, build_targets
from teabud_mm.registry import MODELS


@MODELS.register_module()
class YOLO11Head(YOLOv8Head):
    """The losses and the box decoding of YOLO11.

    Args:
        head_module: The config of a ``YOLO11HeadModule``. The head takes its strides from there.
        kwargs: The losses, ``train_cfg`` and ``test_cfg``, as for MMYOLO's ``YOLOv8Head``.

    Returns:
        From ``loss``, ``loss_cls``, ``loss_bbox`` and ``loss_dfl``. From ``predict``, the
        ``bboxes``, ``scores`` and ``labels`` of each image.
    """

    pad_shapes = False  # It is set when the loss runs under torch.compile.

    def __init__(self, head_module: dict, **kwargs: Any) -> None:
        strides = head_module["featmap_strides"]
        priors = dict(type="mmdet.MlvlPointGenerator", offset=0.5, strides=strides)
        super().__init__(head_module, prior_generator=priors, **kwargs)
        self._loaded_classes = self.num_classes
        self._register_load_state_dict_pre_hook(YOLO11Head._note_classes, with_module=True)

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        bbox_dist_preds: Sequence[Tensor],
        labels: Tensor | Sequence[InstanceData],
        metas: Sequence[dict],
        *ignored: Any,
    ) -> dict[str, Tensor]:
        self._loaded_classes = self.num_classes
        # In float16, the area of a box over 256 px overflows.
        outputs = [[x.float() for x in maps] for maps in (cls_scores, bbox_preds, bbox_dist_preds)]
        device = cls_scores[0].device
        with torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False):
            if not isinstance(self.assigner, SparseTaskAlignedAssigner):
                return super().loss_by_feat(*outputs, labels, metas, *ignored)
            rows = metas[0].get("host_labels")
            rows = _rows(labels).cpu().numpy() if rows is None else rows
            sizes = zip(self.featmap_strides, cls_scores, strict=True)
            levels = [(stride, x.shape[3], x.shape[2]) for stride, x in sizes]
            targets = build_targets(rows, levels, device, self.pad_shapes, self.assigner.min_side)
            *sums, mass = self.sum_losses(targets, *outputs)
        # The loss is normalised over all processes, whose gradients are then averaged.
        mass = mass.clone()
        all_reduce(mass)
        scale = len(metas) * get_world_size() ** 2 / mass.clamp(min=1)
        names = ("loss_cls", "loss_bbox", "loss_dfl")
        return {name: total * scale for name, total in zip(names, sums, strict=True)}

    def sum_losses(
        self,
        targets: Targets,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        bbox_dist_preds: Sequence[Tensor],
    ) -> tuple[Tensor, ...]:
        """The three losses before they are normalised, and the sum of the target scores."""
        logits = _by_cell(cls_scores)
        boxes, centres, strides = self._boxes([x.detach() for x in bbox_preds])
        found = self.assigner.positives(boxes, logits.detach().sigmoid(), targets)
        wanted = torch.zeros_like(logits).flatten()
        wanted = wanted.scatter_add(0, found.cell * self.num_classes + found.label, found.score)
        loss_cls = self.loss_cls(logits, wanted.view_as(logits)).sum()

        bins, in_image = self.head_module.reg_max, found.cell % len(centres)
        # These are the logits of the four sides: P, 4, bins.
        sides = torch.cat(list(bbox_dist_preds), 1).flatten(0, 1).index_select(0, found.cell)
        distance = sides.softmax(2) @ self.head_module.proj
        centre, truth = centres[in_image] / strides[in_image], found.xyxy / strides[in_image]
        overlaps = self.loss_bbox(_around(centre, distance), truth, reduction_override="none")
        true_distance = torch.cat([centre - truth[:, :2], truth[:, 2:] - centre], 1).clamp(
            0, bins - 1.01
        )
        focal = self.loss_dfl(
            sides.flatten(0, 1), true_distance.flatten(), reduction_override="none"
        )
        loss_bbox, loss_dfl = (
            (x * found.score).sum() for x in (overlaps, focal.view(-1, 4).sum(1))
        )
        return loss_cls, loss_bbox, loss_dfl, found.score.sum()

    def predict_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        objectnesses: None = None,
        batch_img_metas: Sequence[dict] = (),
        cfg: ConfigDict | None = None,
        rescale: bool = True,
        with_nms: bool = True,
    ) -> list[InstanceData]:
        # MM's loaders skip a layer of another width with a warning, which is right for fine-tuning.
        if self._loaded_classes != self.num_classes:
            raise UserError(
                f"the checkpoint has {self._loaded_classes} classes and the config "
                f"{self.num_classes}; use the config.py of the checkpoint's work folder"
            )
        rules = cfg or self.test_cfg
        plain = dict(rules.nms) == dict(type="nms", iou_threshold=rules.nms.get("iou_threshold"))
        if not (with_nms and plain) or "min_bbox_size" in rules:
            others = (objectnesses, batch_img_metas, cfg, rescale, with_nms)
            return super().predict_by_feat(cls_scores, bbox_preds, *others)
        boxes, scores = self._boxes(bbox_preds)[0], _by_cell(cls_scores).float().sigmoid()
        results = []
        for (xyxy, score, label), meta in zip(
            select(boxes, scores, rules), batch_img_metas, strict=True
        ):
            top, _, left, _ = meta.get("pad_param", (0,) * 4) if rescale else (0,) * 4
            scale_xy = meta["scale_factor"] if rescale else (1, 1)
            frame = [(left, top), scale_xy, meta["ori_shape"][1::-1]]
            offset, scale, size = xyxy.new_tensor([[*pair, *pair] for pair in frame])
            xyxy = ((xyxy - offset) / scale).clamp(min=0).minimum(size)
            results.append(InstanceData(bboxes=xyxy, scores=score, labels=label))
        return results

    def _boxes(self, bbox_preds: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the boxes as B, A, 4 in pixels, and each cell's centre and stride."""
        sizes, device = [x.shape[2:] for x in bbox_preds], bbox_preds[0].device
        priors = torch.cat(self.prior_generator.grid_priors(sizes, device=device, with_stride=True))
        centres, strides = priors[:, :2], priors[:, 2:3]
        return _around(centres, _by_cell(bbox_preds) * strides), centres, strides

    def _note_classes(self, state_dict: dict, prefix: str, *_: Any) -> None:
        last = len(self.head_module.cls_preds[0]) - 1
        if (bias := state_dict.get(f"{prefix}head_module.cls_preds.0.{last}.bias")) is not None:
            self._loaded_classes = len(bias)


def _by_cell(maps: Sequence[Tensor]) -> Tensor:
    return torch.cat([x.flatten(2).transpose(1, 2) for x in maps], 1)


def _around(centre: Tensor, distance: Tensor) -> Tensor:
    return torch.cat([centre - distance[..., :2], centre + distance[..., 2:]], -1)


def _rows(labels: Tensor | Sequence[InstanceData]) -> Tensor:
    """Image, class and xyxy of each box, from either of MMYOLO's two forms."""
    if isinstance(labels, Tensor):
        return labels
    parts = (
        [torch.full_like(x.labels, image), x.labels, x.bboxes] for image, x in enumerate(labels)
    )
    return torch.cat([torch.column_stack(part) for part in parts])
