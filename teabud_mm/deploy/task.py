"""mmdeploy's task processor and back-end model, for configs with ``model_type='teabud_mm'``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdeploy.codebase.mmdet.deploy import object_detection_model
from mmdeploy.utils import Backend, get_backend
from mmengine import Config
from mmengine.structures import InstanceData
from mmyolo.deploy.object_detection import MMYOLO_TASK, YOLOObjectDetection
from torch import Tensor, nn

from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint
from teabud_mm.config.values import get_key
from teabud_mm.deploy.settings import MODEL_TYPE, baked_preprocessing, is_ours
from teabud_mm.errors import UserError
from teabud_mm.inference import describe_model, load_detector
from teabud_mm.runtime.decode import detect
from teabud_mm.runtime.letterbox import Placement

BACKEND_MODELS = vars(object_detection_model)["__BACKEND_MODEL"]


@MMYOLO_TASK.register_module("ObjectDetection", force=True)
class Detection(YOLOObjectDetection):
    """Handles our deploy configs, and leaves all others to MMYOLO's task."""

    def __init__(self, model_cfg: Config, deploy_cfg: Config, device: str) -> None:
        super().__init__(model_cfg, deploy_cfg, device)
        if not is_ours(deploy_cfg):
            return
        spec = describe_model(model_cfg, outputs=deploy_cfg.codebase_config.outputs)
        deploy_cfg.onnx_config.output_names = spec.output_names
        if get_backend(deploy_cfg) == Backend.RKNN:
            for key, value in baked_preprocessing(spec).items():
                if get_key(deploy_cfg.backend_config, key) != value:
                    raise UserError(f"this model's preprocessor needs backend_config.{key}={value}")

    def build_pytorch_model(
        self, model_checkpoint: str | Checkpoint | None = None, *args: Any, **kwargs: Any
    ) -> nn.Module:
        """The stock method would leave a class branch of another width untrained, and go on."""
        if not (is_ours(self.deploy_cfg) and model_checkpoint):
            return super().build_pytorch_model(model_checkpoint, *args, **kwargs)
        if not isinstance(model_checkpoint, Checkpoint):
            model_checkpoint = read_checkpoint(model_checkpoint)
        return load_detector(self.model_cfg, model_checkpoint).to(self.device)


@BACKEND_MODELS.register_module(MODEL_TYPE)
class BackendDetector(object_detection_model.End2EndModel):
    """Decodes either kind of output with the runtime's decoder."""

    def __init__(self, backend: Backend, data_preprocessor: dict, **kwargs: Any) -> None:
        if backend == Backend.RKNN:  # The model has the scaling built in, as float16 too.
            data_preprocessor = dict(data_preprocessor, mean=None, std=None)
        super().__init__(backend, data_preprocessor=data_preprocessor, **kwargs)
        self.spec = describe_model(self.model_cfg, outputs=self.deploy_cfg.codebase_config.outputs)

    def forward(self, inputs: Tensor, data_samples: Sequence, **_: Any) -> Sequence:
        rules = self.model_cfg.model.test_cfg
        outputs = self.wrapper({self.input_name: inputs.contiguous()})
        for index, sample in enumerate(data_samples):
            top, _, left, _ = sample.get("pad_param", np.zeros(4))
            height, width = sample.ori_shape
            placement = Placement((width, height), tuple(sample.scale_factor), (left, top))
            own = {name: x[index : index + 1].cpu().numpy() for name, x in outputs.items()}
            found = placement.to_photo(detect(own, self.spec, rules.max_per_img, per_class=True))
            sample.pred_instances = InstanceData(
                bboxes=torch.from_numpy(found.xyxy),
                scores=torch.from_numpy(found.confidence),
                labels=torch.from_numpy(found.class_id),
            )
        return data_samples
