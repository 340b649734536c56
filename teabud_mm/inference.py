"""A trained detector outside a runner: loaded whole, and described for the runtime."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from mmengine import Config
from mmengine.model import BaseModel

from teabud_mm.checkpoints.as_trained import config_as_trained
from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint
from teabud_mm.checkpoints.saved_model import saved_config
from teabud_mm.checkpoints.weights import load_whole
from teabud_mm.config.building import build_detector, config_errors
from teabud_mm.config.input_size import check_imgsz, input_side
from teabud_mm.devices import current_device
from teabud_mm.errors import UserError
from teabud_mm.runtime.bundle import ModelSpec, Outputs
from teabud_mm.runtime.network import Network, normalise


def load_detector(cfg: Config, checkpoint: Checkpoint) -> BaseModel:
    """Build the config's model with the checkpoint's classes and every one of its weights."""
    detector = build_detector(cfg, len(checkpoint.classes))
    load_whole(detector, checkpoint)
    return detector.eval()


def describe_model(
    cfg: Config,
    classes: Sequence[str] | None = None,
    size_wh: tuple[int, int] | None = None,
    outputs: Literal["raw", "end2end"] = "raw",
) -> ModelSpec:
    with config_errors():
        scaling, rules = cfg.model.data_preprocessor, cfg.model.test_cfg
        head = cfg.model.bbox_head.head_module
        if head.type != "teabud_mm.YOLO11HeadModule":
            raise UserError(f"the runtime decodes our heads, not {head.type}; use MMYOLO's tools")
        if rules.nms.get("type", "nms") != "nms" or rules.nms.get("class_agnostic"):
            raise UserError(f"the runtime has plain NMS within each class, not {dict(rules.nms)}")
        swapped = scaling.get("bgr_to_rgb") or scaling.get("rgb_to_bgr")
        return ModelSpec(
            classes=tuple(classes or map(str, range(head.num_classes))),
            size_wh=size_wh or (input_side(cfg),) * 2,
            strides=tuple(head.featmap_strides),
            outputs=outputs,
            channel_order="RGB" if swapped else "BGR",
            mean=scaling.get("mean") or (0.0,) * 3,
            std=scaling.get("std") or (1.0,) * 3,
            confidence=rules.score_thr,
            iou=rules.nms.iou_threshold,
            multi_label=bool(rules.get("multi_label", True)),
            max_boxes=rules.max_per_img if outputs == "end2end" else None,
        )


def open_checkpoint(
    path: Path | Checkpoint, config: str | None = None, size_wh: tuple[int, int] | None = None
) -> "TorchNetwork":
    """Open a checkpoint as a network for the runtime's ``Detector``."""
    checkpoint = path if isinstance(path, Checkpoint) else read_checkpoint(path)
    cfg = config_as_trained(config, checkpoint) if config else saved_config(checkpoint)
    size_wh = size_wh or (checkpoint.meta.settings.imgsz,) * 2
    for side in size_wh:
        check_imgsz(side)
    spec = describe_model(cfg, checkpoint.classes, size_wh)
    return TorchNetwork(
        load_detector(cfg, checkpoint),
        replace(spec, confidence=checkpoint.confidence, tile_scale=checkpoint.tile_scale),
    )


class TorchNetwork(Network):
    """The runtime's back end for a PyTorch detector."""

    def __init__(self, detector: BaseModel, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.max_in_flight = 2  # One picture is decoded while torch, on every core, runs another.
        self._running = threading.Lock()
        self.device = current_device()
        self.detector = detector.eval().to(self.device)

    @torch.inference_mode()
    def run(self, pixels: np.ndarray, alone: bool) -> Outputs:
        images = torch.from_numpy(normalise(pixels, self.spec)).to(self.device)
        # TF32 convolutions would move the boxes by more than an exported model may.
        with self._running, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            maps = self.detector.extract_feat(images.contiguous(memory_format=torch.channels_last))
            outputs = self.detector.bbox_head.head_module.raw_outputs(maps)
        return {name: output.contiguous().cpu().numpy() for name, output in outputs.items()}
