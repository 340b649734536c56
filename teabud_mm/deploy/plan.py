"""Everything that a conversion needs, read and checked before any of it starts."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from mmengine import Config

from teabud_mm.annotations.layout import find_layout
from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint
from teabud_mm.checkpoints.scoring_data import read_scoring_data, scoring_config
from teabud_mm.config.building import config_errors
from teabud_mm.config.loading import read_config
from teabud_mm.config.resolving import check_imgsz, detection_limit
from teabud_mm.config_files import DEPLOY_CONFIGS
from teabud_mm.deploy.rknn.simulator import name_patterns, toolkit_python
from teabud_mm.deploy.settings import baked_preprocessing, is_ours
from teabud_mm.errors import UserError
from teabud_mm.evaluation.runtime_evaluator import RuntimeEvaluator
from teabud_mm.inference import describe_model
from teabud_mm.runtime.bundle import MODEL_FILES, ModelSpec, Precision
from teabud_mm.runtime.letterbox import letterbox, read_letterboxed

DEPLOY_SECTIONS = ("onnx_config", "codebase_config", "backend_config")


@dataclass(frozen=True)
class Plan:
    """``reference`` is a letterboxed photo. Without data there is no ``evaluator``."""

    cfg: Config
    deploy_cfg: Config
    checkpoint: Checkpoint
    spec: ModelSpec
    precision: Precision
    reference: np.ndarray
    calibration: list[Path]
    evaluator: RuntimeEvaluator | None
    tolerance: float
    data: str | None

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
            data=self.data,
            val_images=len(self.evaluator.images) if self.evaluator else 0,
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
    data: str | None = None,
    single_class: bool | None = None,
    imgsz: int | tuple[int, int] | None = None,
    target: str | None = None,
    tolerance: float = 1.0,
    cfg_options: dict | None = None,
) -> Plan:
    """Data, class merging and image size default to those that the checkpoint trained with.

    Args:
        image: The photo for the bundle's self-test. It defaults to the densest of the val split.
        imgsz: One side, or the width and the height.
        tolerance: The points of mAP50, and of mAP50-95, that converting may lose.
        cfg_options: For the deploy config if they name one of its sections, else for the model's.
    """
    options = cfg_options or {}
    for_deploy = {key: options[key] for key in options if key.startswith(DEPLOY_SECTIONS)}
    for_model = {key: options[key] for key in options if key not in for_deploy}
    saved = read_checkpoint(checkpoint)
    cfg = scoring_config(config, saved, for_model, data, single_class)
    deploy_cfg = _load_deploy_config(deploy_config, for_deploy, target)
    size_wh = imgsz or deploy_cfg.onnx_config.input_shape or cfg.imgsz
    width, height = (size_wh, size_wh) if isinstance(size_wh, int) else size_wh
    check_imgsz(width)
    check_imgsz(height)
    deploy_cfg.onnx_config.input_shape = [width, height]
    spec = describe_model(cfg, saved.classes, (width, height), deploy_cfg.codebase_config.outputs)
    spec = replace(spec, confidence=saved.confidence)
    precision: Precision = "float32"
    if deploy_cfg.backend_config.type == "rknn":
        quantizes = deploy_cfg.backend_config.quantization_config.do_quantization
        precision = "int8" if quantizes else "float16"
        toolkit_python(deploy_cfg.backend_config)
        baked = baked_preprocessing(spec)
        deploy_cfg.merge_from_dict({f"backend_config.{key}": baked[key] for key in baked})

    calibrates = precision == "int8"
    data = data or _data_at_hand(cfg.data, calibrates)
    evaluator, calibration = None, []
    if data:
        labelled = read_scoring_data(cfg, saved, ["train", "val"] if calibrates else ["val"])
        labelled.refuse_output(work_dir, "pass another --work-dir")
        cfg.model.test_cfg.max_per_img = detection_limit(cfg, labelled.splits["val"])
        rules = cfg.model.test_cfg
        evaluator = RuntimeEvaluator(labelled.splits["val"], rules.score_thr, rules.max_per_img)
        calibration = [photo.path for photo in labelled.splits.get("train", ())]
        image = image or max(evaluator.images, key=lambda photo: len(photo.objects)).path
    if image:
        reference = read_letterboxed(Path(image), spec.size_wh)[0]
    else:
        reference = letterbox(draw_canopy(np.random.default_rng(0), width)[0], spec.size_wh)[0]
    return Plan(
        cfg, deploy_cfg, saved, spec, precision, reference, calibration, evaluator, tolerance, data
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


def _data_at_hand(data: str, needed: bool) -> str | None:
    """A checkpoint may come from another machine. A float model converts without its photos."""
    try:
        find_layout(data)
    except UserError as error:
        if needed:
            raise UserError(
                f"int8 needs photos to calibrate on and to score with; pass --data. {error}"
            ) from error
        return None
    return data
