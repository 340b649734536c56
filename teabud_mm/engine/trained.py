"""A trained detector outside a runner: loaded whole, and described for the runtime."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from mmengine import Config, DefaultScope
from mmengine.model import BaseModel
from mmengine.registry import MODELS

from teabud_mm.engine.checkpoint import checkpoint_classes, load_whole, read_checkpoint
from teabud_mm.engine.config import blaming_the_config, check_imgsz, load_config
from teabud_mm.engine.saved_model import saved_config
from teabud_mm.engine.stock_models import set_class_count
from teabud_mm.errors import UserError
from teabud_mm.runtime.bundle import ModelSpec
from teabud_mm.runtime.network import Network, normalise

DEFAULT_CONFIDENCE = 0.25  # Where no val split gave a better threshold.


def build_detector(cfg: Config, num_classes: int | None = None) -> BaseModel:
    model = copy.deepcopy(cfg.model)
    if num_classes is not None:
        set_class_count(model, num_classes)
    with DefaultScope.overwrite_default_scope(cfg.default_scope), blaming_the_config():
        return MODELS.build(model)


def load_detector(cfg: Config, path: str | Path) -> BaseModel:
    """The config's model with the checkpoint's classes and every one of its weights."""
    checkpoint = read_checkpoint(path)
    detector = build_detector(cfg, len(checkpoint_classes(checkpoint)))
    load_whole(detector, checkpoint["state_dict"], path)
    return detector.eval()


def describe_model(
    cfg: Config,
    classes: Sequence[str] | None = None,
    size_wh: tuple[int, int] | None = None,
    outputs: str = "raw",
) -> ModelSpec:
    with blaming_the_config():
        scaling, rules = cfg.model.data_preprocessor, cfg.model.test_cfg
        head = cfg.model.bbox_head.head_module
        if head.type != "teabud_mm.YOLO11HeadModule":
            raise UserError(f"the runtime decodes our heads, not {head.type}; use MMYOLO's tools")
        if rules.nms.get("type", "nms") != "nms" or rules.nms.get("class_agnostic"):
            raise UserError(f"the runtime has plain NMS within each class, not {dict(rules.nms)}")
        return ModelSpec(
            classes=tuple(classes or map(str, range(head.num_classes))),
            size_wh=size_wh or (cfg.imgsz, cfg.imgsz),
            strides=tuple(head.featmap_strides),
            outputs=outputs,
            channel_order="RGB"
            if scaling.get("bgr_to_rgb") or scaling.get("rgb_to_bgr")
            else "BGR",
            mean=tuple(scaling.get("mean") or (0.0,) * 3),
            std=tuple(scaling.get("std") or (1.0,) * 3),
            confidence=DEFAULT_CONFIDENCE,
            iou=rules.nms.iou_threshold,
            multi_label=bool(rules.get("multi_label", True)),
        )


def saved_confidence(checkpoint: dict) -> float:
    confidence = checkpoint["meta"].get("confidence")
    return confidence if type(confidence) is float and 0 < confidence <= 1 else DEFAULT_CONFIDENCE


def open_checkpoint(
    path: Path, config: str | None = None, size_wh: tuple[int, int] | None = None
) -> "TorchNetwork":
    """A checkpoint as a network for the runtime's ``Detector``."""
    checkpoint = read_checkpoint(path)
    cfg = load_config(config) if config else saved_config(checkpoint, path)
    size_wh = size_wh or (checkpoint["meta"]["settings"]["imgsz"],) * 2
    for side in size_wh:
        check_imgsz(side)
    spec = describe_model(cfg, checkpoint_classes(checkpoint), size_wh)
    return TorchNetwork(
        load_detector(cfg, path), replace(spec, confidence=saved_confidence(checkpoint))
    )


class TorchNetwork(Network):
    def __init__(self, detector: BaseModel, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.lanes = 2  # One picture is decoded while torch, on every core, runs another.
        self._running = threading.Lock()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.detector = detector.eval().to(self.device)

    @torch.inference_mode()
    def run(self, pixels: np.ndarray, alone: bool) -> list[np.ndarray]:
        images = torch.from_numpy(normalise(pixels, self.spec)).to(self.device)
        # TF32 convolutions would move the boxes by more than an exported model may.
        with self._running, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            maps = self.detector.extract_feat(images.contiguous(memory_format=torch.channels_last))
            outputs = self.detector.bbox_head.head_module.raw_outputs(maps)
        return [output.contiguous().cpu().numpy() for output in outputs]
