"""YOLOv10's head, which needs no NMS."""

from collections.abc import Sequence
from typing import Any

from mmengine import ConfigDict
from torch import Tensor

from teabud_mm.models.heads.head import YOLO11Head
from teabud_mm.registry import MODELS


@MODELS.register_module()
class YOLOv10Head(YOLO11Head):
    """Learns to fire in one cell for each object. An ordinary head beside it trains the neck."""

    def __init__(self, train_cfg: ConfigDict, **kwargs: Any) -> None:
        one_cell = ConfigDict(train_cfg, assigner=dict(train_cfg["assigner"], topk=1))
        super().__init__(train_cfg=one_cell, **kwargs)
        self.one_to_many = YOLO11Head(train_cfg=train_cfg, **kwargs)

    def loss(self, x: Sequence[Tensor], batch_data_samples: list | dict) -> dict[str, Tensor]:
        own = super().loss([level.detach() for level in x], batch_data_samples)
        other = self.one_to_many.loss(x, batch_data_samples)
        return {name: own[name] + other[name] for name in own}
