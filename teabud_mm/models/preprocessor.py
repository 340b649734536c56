"""The first step on the model's device."""

from typing import Any

import torch
from mmyolo.models.data_preprocessors import YOLOv5DetDataPreprocessor

from teabud_mm.models.colour import scale_hsv
from teabud_mm.registry import MODELS


@MODELS.register_module()
class ColourJitterPreprocessor(YOLOv5DetDataPreprocessor):
    """MMYOLO's preprocessor, which also applies the ``hsv_gains`` of a training batch."""

    def __init__(self, *args: Any, channels_last: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Convolutions keep their input's layout, and channels-last is their faster one.
        self.layout = torch.channels_last if channels_last else torch.contiguous_format

    def forward(self, data: dict, training: bool = False) -> dict:
        # The loss plans its shapes from these. Reading them back from a GPU would stall it.
        host_labels = data["data_samples"]["bboxes_labels"].cpu().numpy() if training else None
        if training and "hsv_gains" in data["data_samples"]:
            data = self.cast_data(data)
            data["inputs"] = scale_hsv(data["inputs"], data["data_samples"]["hsv_gains"])
        data = super().forward(data, training)
        if training and not self.batch_augments:
            data["data_samples"]["img_metas"][0]["host_labels"] = host_labels
        data["inputs"] = data["inputs"].contiguous(memory_format=self.layout)
        return data
