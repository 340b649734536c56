"""Our back-end manager, in place of mmdeploy's for ``rknn``.

The stock converter cannot mix precisions, stretches the calibration images, ignores the compiler's
errors, and builds a float model when it has no images. Other people's configs still go to it.
"""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from mmdeploy.backend.base import BACKEND_MANAGERS, BaseWrapper
from mmdeploy.backend.rknn import RKNNManager
from mmdeploy.utils import load_config
from mmengine import Config
from torch import Tensor

from teabud_mm.annotations.paths import ImageFinder
from teabud_mm.deploy.rknn.simulator import Simulator
from teabud_mm.deploy.settings import is_ours
from teabud_mm.images.finding import list_files


def build_simulator(onnx_file: str, deploy_cfg: Config) -> Simulator:
    """Calibrates on ``quantization_config.dataset``: a folder of photos, or a file listing them."""
    dataset = deploy_cfg.backend_config.quantization_config.get("dataset")
    photos = []
    if dataset:
        path = Path(dataset)
        finder = ImageFinder(path.parent, [Path()])
        photos = list_files(path) if path.is_dir() else finder.read_list(path)
    *_, height, width = onnx.load(onnx_file).graph.input[0].type.tensor_type.shape.dim
    size_wh = (width.dim_value, height.dim_value)
    return Simulator(Path(onnx_file), deploy_cfg.backend_config, size_wh, photos)


class SimulatorWrapper(BaseWrapper):
    """Takes pixels from 0 to 255, as mmdeploy's wrapper for a board does."""

    def __init__(self, simulator: Simulator, output_names: Sequence[str]) -> None:
        super().__init__(output_names)
        self.simulator = simulator

    def forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        (batch,) = inputs.values()
        pictures = batch.permute(0, 2, 3, 1).byte().cpu().numpy()
        outputs = map(np.concatenate, zip(*map(self.simulator, pictures), strict=True))
        return dict(zip(self.output_names, map(torch.from_numpy, outputs), strict=True))


@BACKEND_MANAGERS.register("rknn")
class TeabudRKNNManager(RKNNManager):
    @classmethod
    def to_backend(
        cls,
        ir_files: Sequence[str],
        work_dir: str,
        deploy_cfg: str | Config,
        log_level: int = logging.INFO,
        device: str = "cpu",
        **kwargs: Any,
    ) -> Sequence[str]:
        (cfg,) = load_config(deploy_cfg)
        if not is_ours(cfg):
            return super().to_backend(ir_files, work_dir, deploy_cfg, log_level, device, **kwargs)
        built = [str(Path(work_dir, f"{Path(file).stem}.rknn")) for file in ir_files]
        Path(work_dir).mkdir(parents=True, exist_ok=True)
        for source, target in zip(ir_files, built, strict=True):
            simulator = build_simulator(source, cfg)
            shutil.copyfile(simulator.model_file, target)
            simulator.close()
        return built

    @classmethod
    def build_wrapper(
        cls,
        backend_files: Sequence[str],
        device: str = "cpu",
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] = (),
        deploy_cfg: Config | None = None,
        **kwargs: Any,
    ) -> BaseWrapper:
        """An ONNX file is built and simulated. An RKNN file needs a board, attached by adb."""
        if deploy_cfg and is_ours(deploy_cfg) and Path(backend_files[0]).suffix == ".onnx":
            return SimulatorWrapper(build_simulator(backend_files[0], deploy_cfg), output_names)
        return super().build_wrapper(
            backend_files, device, input_names, output_names, deploy_cfg, **kwargs
        )
