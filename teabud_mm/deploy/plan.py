"""Everything that a conversion needs, read and checked before any of it starts."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from mmengine import Config

from teabud_mm.annotations.layout import data_path
from teabud_mm.annotations.screening import LEFT_OUT, screen_split
from teabud_mm.checkpoints.as_trained import (
    config_as_trained,
    leaked_photos,
    read_scoring_data,
    scoring_tiling,
)
from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint
from teabud_mm.config.building import config_errors
from teabud_mm.config.input_size import check_imgsz
from teabud_mm.config.loading import read_config
from teabud_mm.config.resolving import detection_limit
from teabud_mm.config_files import DEPLOY_CONFIGS
from teabud_mm.deploy.rknn.simulator import name_patterns, toolkit_python
from teabud_mm.deploy.settings import baked_preprocessing, is_ours
from teabud_mm.errors import UserError
from teabud_mm.evaluation.runtime_evaluator import RuntimeEvaluator
from teabud_mm.images.finding import list_files
from teabud_mm.inference import describe_model
from teabud_mm.runtime.bundle import MODEL_FILES, ModelSpec, Precision
from teabud_mm.runtime.letterbox import read_letterboxed

ANY_LOSS = 100  # The tolerance, in points of mAP, that accepts every result.
DEPLOY_SECTIONS = ("onnx_config", "codebase_config", "backend_config")


@dataclass(frozen=True)
class Plan:
    """What to convert, and how to judge it.

    Attributes:
        image: The user's choice of a photo for the self-test, letterboxed.
        evaluator: None if no labelled photos are at hand.
        left_out: How many val photos are not scored, because the model has trained on them.
    """

    cfg: Config
    deploy_cfg: Config
    checkpoint: Checkpoint
    spec: ModelSpec
    precision: Precision
    image: np.ndarray | None
    calibration: list[Path]
    evaluator: RuntimeEvaluator | None
    tolerance: float
    left_out: int

    @property
    def backend(self) -> Literal["onnxruntime", "rknn"]:
        return self.deploy_cfg.backend_config.type

    @property
    def target(self) -> str | None:
        return self.deploy_cfg.backend_config.get("common_config", {}).get("target_platform")

    @property
    def facts(self) -> dict:
        return dict(
            checkpoint=self.checkpoint.path.name,
            backend=self.backend,
            precision=self.precision,
            target=self.target,
            size_wh=self.spec.size_wh,
            val_images=len(self.evaluator.images) if self.evaluator else 0,
            left_out_images=self.left_out,
            max_detections=self.cfg.model.test_cfg.max_per_img,
            tolerance=self.tolerance,
        )

    def attempts(self) -> Iterator[dict]:
        """The back end's config as given, and then with each fallback added to it in turn."""
        config = copy.deepcopy(self.deploy_cfg.backend_config)
        yield config
        for fallback in config.quantization_config.get("fallbacks", ()):
            config = copy.deepcopy(config)
            given = name_patterns(config.quantization_config.float16)
            config.quantization_config.float16 = [*given, fallback]
            yield config


def make_plan(
    deploy_config: str,
    config: str,
    checkpoint: Path,
    work_dir: Path,
    image: str | Path | None = None,
    imgsz: int | tuple[int, int] | None = None,
    target: str | None = None,
    tolerance: float = 1.0,
    cfg_options: dict | None = None,
    quant_image_dir: Path | None = None,
    **settings: Any,
) -> Plan:
    """Data, class merging and image size default to those that the checkpoint trained with.

    Args:
        image: The photo for the bundle's self-test. By default a synthetic picture is used.
        imgsz: One side, or the width and the height.
        tolerance: The points of mAP50, and of mAP50-95, that converting may lose.
        quant_image_dir: Photos to calibrate int8 on, in place of the train split.
        cfg_options: For the deploy config if they name one of its sections, else for the model's.
    """
    options = cfg_options or {}
    for_deploy = {key: options[key] for key in options if key.startswith(DEPLOY_SECTIONS)}
    for_model = {key: options[key] for key in options if key not in for_deploy}
    saved = read_checkpoint(checkpoint)
    cfg = config_as_trained(config, saved, for_model, **settings)
    deploy_cfg = _load_deploy_config(deploy_config, for_deploy, target)
    size_wh = imgsz or deploy_cfg.onnx_config.input_shape or cfg.imgsz
    width, height = (size_wh, size_wh) if isinstance(size_wh, int) else size_wh
    check_imgsz(width)
    check_imgsz(height)
    deploy_cfg.onnx_config.input_shape = [width, height]
    spec = describe_model(cfg, saved.classes, (width, height), deploy_cfg.codebase_config.outputs)
    spec = replace(spec, confidence=saved.confidence, tile_scale=saved.tile_scale)
    precision: Precision = "float32"
    if deploy_cfg.backend_config.type == "rknn":
        quantizes = deploy_cfg.backend_config.quantization_config.do_quantization
        precision = "int8" if quantizes else "float16"
        toolkit_python(deploy_cfg.backend_config)
        baked = baked_preprocessing(spec)
        deploy_cfg.merge_from_dict({f"backend_config.{key}": baked[key] for key in baked})

    if quant_image_dir and precision != "int8":
        raise UserError("--quant-image-dir needs the deploy config rknn_int8")
    if precision == "int8" and deploy_cfg.backend_config.quantization_config.get("dataset"):
        raise UserError("quantization_config.dataset is for mmdeploy's API; pass --quant-image-dir")
    splits = ["train", "val"] if precision == "int8" and not quant_image_dir else ["val"]
    evaluator, calibration, left_out = None, [], 0
    if settings.get("data") or data_path(cfg.data).exists():
        labelled = read_scoring_data(cfg, saved, splits)
        labelled.refuse_output(work_dir, "pass another --work-dir")
        leaked = leaked_photos(cfg, saved, labelled.splits["val"])
        labelled, _ = screen_split(labelled, "val", leaked, cfg.get("allow_leaks", False))
        rules = cfg.model.test_cfg
        rules.max_per_img = detection_limit(cfg, labelled.splits["val"])
        spec = replace(spec, max_boxes=spec.max_boxes and rules.max_per_img)
        evaluator = RuntimeEvaluator(
            labelled.splits["val"],
            rules.score_thr,
            rules.max_per_img,
            scoring_tiling(saved, labelled),
        )
        calibration = [photo.path for photo in labelled.splits.get("train", ())]
        left_out = len(labelled.splits.get(LEFT_OUT, ()))
    elif precision == "int8":
        raise UserError(
            f"int8 needs photos to calibrate on, and {cfg.data} is not here; pass --data"
        )
    elif spec.size_wh != (saved.meta.settings.imgsz,) * 2 and tolerance < ANY_LOSS:
        raise UserError(
            f"the model trained at {saved.meta.settings.imgsz} px, and another size can ruin its "
            f"scores. Pass --data to check that, or --tolerance {ANY_LOSS} to accept any loss"
        )
    calibration = list_files(quant_image_dir) if quant_image_dir else calibration
    pixels = read_letterboxed(Path(image), spec.size_wh)[0] if image else None
    return Plan(
        cfg, deploy_cfg, saved, spec, precision, pixels, calibration, evaluator, tolerance, left_out
    )


def _load_deploy_config(name_or_path: str, options: dict, target: str | None) -> Config:
    path = Path(name_or_path) if Path(name_or_path).is_file() else DEPLOY_CONFIGS.get(name_or_path)
    deploy_cfg = read_config(path) if path else Config()
    if not is_ours(deploy_cfg):
        raise UserError(
            f"{name_or_path} is not one of our deploy configs ({', '.join(DEPLOY_CONFIGS)}), "
            "nor a file that inherits from one"
        )
    with config_errors():
        deploy_cfg.merge_from_dict(options)
        backend, outputs = deploy_cfg.backend_config, deploy_cfg.codebase_config.outputs
        if backend.type not in MODEL_FILES or (backend.type == "rknn" and outputs != "raw"):
            raise UserError(f"a bundle cannot hold {outputs} outputs for {backend.type}")
        if target and backend.type != "rknn":
            raise UserError("--target names a Rockchip chip, and needs an rknn deploy config")
        if target:
            backend.common_config.target_platform = target.lower()
    return deploy_cfg
