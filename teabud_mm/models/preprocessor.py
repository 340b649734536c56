"""The first step on the model's device."""

import torch
from mmyolo.models.data_preprocessors import YOLOv5DetDataPreprocessor

from teabud_mm.models.colour import scale_hsv
from teabud_mm.registry import MODELS


@MODELS.register_module()
class ColourJitterPreprocessor(YOLOv5DetDataPreprocessor):
    """MMYOLO's preprocessor, which also applies the ``hsv_gains`` of a training batch."""

    def forward(self, data: dict, training: bool = False) -> dict:
        if training and "hsv_gains" in data["data_samples"]:
            data = self.cast_data(data)
            data["inputs"] = scale_hsv(data["inputs"], data["data_samples"]["hsv_gains"])
        data = super().forward(data, training)
        # Convolutions keep their input's layout, and this is their faster one.
        data["inputs"] = data["inputs"].contiguous(memory_format=torch.channels_last)
        return data
