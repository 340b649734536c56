"""The two kinds of output: raw maps for our runtime, or boxes after NMS."""

from typing import Any

from mmdeploy.core import FUNCTION_REWRITER
from mmdeploy.mmcv.ops import multiclass_nms
from mmdeploy.utils import get_codebase_config
from torch import Tensor

from teabud_mm.models.heads import YOLO11Head


@FUNCTION_REWRITER.register_rewriter("teabud_mm.models.heads.YOLO11Head.predict")
def export_predict(self: YOLO11Head, maps: tuple[Tensor, ...], *_: Any, **__: Any) -> tuple:
    if get_codebase_config(FUNCTION_REWRITER.get_context().cfg).get("outputs") == "raw":
        # Nested, because mmdeploy has names for three outputs only. The export flattens them.
        return (list(self.head_module.raw_outputs(maps).values()),)
    logits, distances = self(maps)
    boxes, scores = self.predict_by_feat(logits, distances, with_nms=False)
    rules = self.test_cfg
    if not rules.get("multi_label", True):
        scores = scores * (scores == scores.amax(2, keepdim=True))
    # The model's own limit. Stock deploy configs stop at 200 boxes a class, whatever it is.
    return multiclass_nms(
        boxes,
        scores,
        max_output_boxes_per_class=rules.max_per_img,
        iou_threshold=rules.nms.iou_threshold,
        score_threshold=rules.score_thr,
        keep_top_k=rules.max_per_img,
    )
