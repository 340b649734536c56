"""``teabud deploy`` as a library call: export, convert, score, and write the bundle."""

import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from mmdeploy.apis import torch2onnx

from teabud_mm.deploy.plan import Plan, make_plan
from teabud_mm.deploy.reference import make_reference
from teabud_mm.deploy.report import (
    AS_TRAINED,
    ONNX_RUNTIME,
    PYTORCH,
    SIMULATOR,
    TITLES,
    check_outputs,
    is_acceptable,
    points_lost,
    refusal,
)
from teabud_mm.deploy.rknn.log import summarise, without_paths
from teabud_mm.deploy.rknn.simulator import SimulatedNetwork, Simulator
from teabud_mm.files import write_json
from teabud_mm.images.geometry import FILL
from teabud_mm.inference import TorchNetwork, load_detector
from teabud_mm.outputs import OutputFolder
from teabud_mm.runtime.bundle import (
    FILES,
    MODEL_FILES,
    REPORT,
    Bundle,
)
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.drawing import draw, preview
from teabud_mm.runtime.network import Network
from teabud_mm.runtime.onnx_network import OnnxNetwork
from teabud_mm.runtime.writers import DRAWN_SIDE

TOOLKIT_LOG = "toolkit.log"
PICTURES = "test_images"
FAILED_LOG = "failed_toolkit.log"
# The metadata makes a folder a bundle, so it is the last file to arrive.
BUNDLE_FILES = (*FILES, TOOLKIT_LOG, PICTURES)


def deploy(
    deploy_config: str,
    config: str,
    checkpoint: str | Path,
    work_dir: str | Path,
    test_img: Sequence[str] = (),
    **options: object,
) -> dict:
    """Write a bundle into ``work_dir``, and return its report.

    Args:
        test_img: Photos on which to draw the boxes of PyTorch and of the converted model.
        options: Those of :func:`teabud_mm.deploy.plan.make_plan`.
    """
    folder = OutputFolder(work_dir, "deploy")
    folder.check([*BUNDLE_FILES, FAILED_LOG])
    plan = make_plan(deploy_config, config, Path(checkpoint), folder.path, **options)  # type: ignore[arg-type]
    source = TorchNetwork(
        load_detector(plan.cfg, plan.checkpoint), replace(plan.spec, outputs="raw", max_boxes=None)
    )
    report: dict = dict(plan.facts, map={})
    own_size = (plan.checkpoint.meta.settings.imgsz,) * 2
    if plan.spec.size_wh != own_size:
        as_trained = TorchNetwork(source.detector, replace(source.spec, size_wh=own_size))
        _score(plan, as_trained, AS_TRAINED, report)
    _score(plan, source, PYTORCH, report)
    reference = make_reference(source) if plan.image is None else plan.image
    with _staged(folder) as stage:
        onnx_file = export_onnx(plan, stage)
        network: Network = OnnxNetwork(onnx_file, plan.spec)
        check_outputs(source, network, reference)
        _score(plan, network, ONNX_RUNTIME, report)
        toolkit_version = onnxruntime.__version__
        if plan.backend == "rknn":
            network = _convert(plan, onnx_file, report)
            toolkit_version = report["toolkit_version"]
        spec = plan.spec
        if plan.evaluator and (best_f1 := list(report["map"].values())[-1]["confidence"]):
            spec = replace(spec, confidence=best_f1)
        bundle = Bundle(
            stage,
            spec,
            spec.output_names,
            plan.backend,
            plan.precision,
            plan.target,
            toolkit_version,
        )
        bundle.write(reference, network(reference))
        if test_img:
            networks = {PYTORCH: source, plan.backend: network}
            _draw_both(networks, test_img, spec.confidence, stage / PICTURES)
        network.close()
        if plan.backend == "rknn":
            log = stage / TOOLKIT_LOG
            log.write_text(without_paths(log.read_text("utf-8", "replace")), "utf-8")
        report["confidence"] = spec.confidence
        write_json(stage / REPORT, report)
    return report


def _score(plan: Plan, network: Network, stage: str, report: dict) -> None:
    """Add a stage's scores to the report, and stop if they are too low."""
    if plan.evaluator:
        report["map"][stage] = plan.evaluator.score(network, TITLES[stage])
        if not is_acceptable(report):
            raise refusal(report)


def _draw_both(
    networks: dict[str, Network], photos: Sequence[str], confidence: float, folder: Path
) -> None:
    folder.mkdir()
    for name, network in networks.items():
        for number, found in enumerate(Detector(network, confidence).stream(photos), 1):
            pixels = draw(preview(Path(str(found.source)), DRAWN_SIDE), found, network.spec.classes)
            (folder / f"{number}_{name}.jpg").write_bytes(cv2.imencode(".jpg", pixels)[1].data)


def export_onnx(plan: Plan, stage: Path) -> Path:
    name = MODEL_FILES["onnxruntime"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Tracing warns of every size that it fixes.
        blank = np.full((*plan.spec.size_wh[::-1], 3), FILL, np.uint8)
        torch2onnx(blank, str(stage), name, plan.deploy_cfg, plan.cfg, plan.checkpoint, "cpu")
    return stage / name


def _convert(plan: Plan, onnx_file: Path, report: dict) -> Network:
    """Build with ever more layers in float16, until the simulator's mAP is within tolerance."""
    report["attempts"] = []
    for backend_config in plan.attempts():
        log = onnx_file.with_name(TOOLKIT_LOG)
        simulator = Simulator(
            onnx_file,
            backend_config,
            plan.spec.size_wh,
            plan.calibration,
            log,
            onnx_file.parent,
            plan.spec.tile_scale,
        )
        network = SimulatedNetwork(simulator, plan.spec)
        report.update(summarise(simulator.layers), toolkit_version=simulator.toolkit_version)
        attempt = dict(float16=backend_config["quantization_config"].get("float16", []))
        report["attempts"].append(attempt)
        if plan.evaluator:
            report["map"][SIMULATOR] = plan.evaluator.score(network, "RKNN simulator")
            attempt["points_lost"] = points_lost(report)
        if not plan.evaluator or is_acceptable(report):
            report["layers"] = list(map(asdict, simulator.layers))
            shutil.copyfile(simulator.model_file, onnx_file.with_name(MODEL_FILES["rknn"]))
            return network
        network.close()
    raise refusal(report)


@contextmanager
def _staged(folder: OutputFolder) -> Iterator[Path]:
    """Yield a folder to fill. Only if that succeeds do its files replace an earlier bundle."""
    with folder:
        stage = folder.scratch()
        try:
            yield stage
        except Exception:
            if (stage / TOOLKIT_LOG).exists():
                folder.claim([FAILED_LOG])
                (stage / TOOLKIT_LOG).rename(folder.path / FAILED_LOG)
            raise
        folder.claim(BUNDLE_FILES, outdated=[FAILED_LOG])
        for file in reversed(BUNDLE_FILES):
            if (stage / file).exists():
                (stage / file).rename(folder.path / file)
