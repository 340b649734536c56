"""MMYOLO's YOLOv8 head, with a float32 loss and an NMS that stops when it has enough."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from mmyolo.models.dense_heads import YOLOv8Head
from torch import Tensor

from teabud_mm.errors import UserError
from teabud_mm.registry import MODELS


@MODELS.register_module()
class YOLO11Head(YOLOv8Head):
    """Takes its strides from ``head_module``, so that a config gives them once."""

    def __init__(self, head_module: dict, **kwargs: Any) -> None:
        strides = head_module["featmap_strides"]
        priors = dict(type="mmdet.MlvlPointGenerator", offset=0.5, strides=strides)
        super().__init__(head_module, prior_generator=priors, **kwargs)
        self._loaded_classes = self.num_classes
        self._register_load_state_dict_pre_hook(YOLO11Head._note_classes, with_module=True)

    def _note_classes(self, state_dict: dict, prefix: str, *_: Any) -> None:
        if (bias := state_dict.get(f"{prefix}head_module.cls_preds.0.2.bias")) is not None:
            self._loaded_classes = len(bias)

    def predict_by_feat(self, *args: Any, **kwargs: Any) -> list[InstanceData]:
        # MM's loaders skip a layer of another width with a warning, which is right for fine-tuning.
        if self._loaded_classes != self.num_classes:
            raise UserError(
                f"the checkpoint has {self._loaded_classes} classes and the config "
                f"{self.num_classes}; use the config.py of the checkpoint's work folder"
            )
        return super().predict_by_feat(*args, **kwargs)

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        bbox_dist_preds: Sequence[Tensor],
        *targets: Any,
    ) -> dict[str, Tensor]:
        self._loaded_classes = self.num_classes
        # The stock loss works in the outputs' type. In float16, a box over 256 px has no area.
        outputs = [[x.float() for x in maps] for maps in (cls_scores, bbox_preds, bbox_dist_preds)]
        with torch.autocast(cls_scores[0].device.type, enabled=False):
            return super().loss_by_feat(*outputs, *targets)

    def _bbox_post_process(
        self, results: InstanceData, cfg: ConfigDict, **kwargs: Any
    ) -> InstanceData:
        """Run NMS, which is quadratic, on only as many of the best candidates as it takes.

        ``results`` come sorted by score, and no box suppresses a better one. So once the
        leading candidates yield ``max_per_img`` boxes, the others cannot change the outcome.
        """
        # Soft NMS reorders the boxes.
        count = 4 * cfg.max_per_img if cfg.nms.get("type", "nms") == "nms" else len(results)
        while count < len(results):
            kept = super()._bbox_post_process(results[:count], cfg, **kwargs)
            if len(kept) == cfg.max_per_img:
                return kept
            count *= 3
        return super()._bbox_post_process(results, cfg, **kwargs)
