"""The training step through torch.compile. Validation stays eager."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from teabud_mm.errors import UserError
from teabud_mm.models.heads import YOLO11Head

MODES = dict(compile=dict(mode="default"), graphs=dict(mode="reduce-overhead"))


def capture_step(detector: nn.Module, kind: str) -> None:
    """The loss is captured apart, so that a batch with more boxes recompiles it alone."""
    if kind not in MODES or not isinstance(detector.bbox_head, YOLO11Head):
        raise UserError(f"capture is {' or '.join(MODES)}, and needs one of our heads")

    def while_training(eager: Callable) -> Callable:
        captured = torch.compile(eager, dynamic=False, **MODES[kind])  # type: ignore[call-overload]

        def call(*arguments: Any) -> Any:
            return (captured if detector.training else eager)(*arguments)

        return call

    vars(detector)["extract_feat"] = while_training(detector.extract_feat)  # type: ignore[arg-type]
    for head in detector.bbox_head.modules():
        if isinstance(head, YOLO11Head):
            head.pad_shapes = True
            head.__dict__.update(
                forward=while_training(head.forward), sum_losses=while_training(head.sum_losses)
            )
