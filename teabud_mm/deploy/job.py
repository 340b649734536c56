"""``teabud deploy`` as a library call: export, convert, score, and write the bundle."""

import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import onnxruntime
from mmdeploy.apis import torch2onnx

from teabud_mm.deploy.plan import Plan, make_plan
from teabud_mm.deploy.report import (
    ONNX_RUNTIME,
    PYTORCH,
    SIMULATOR,
    check_outputs,
    lost_too_much,
    points_lost,
)
from teabud_mm.deploy.rknn.log import summarise
from teabud_mm.deploy.rknn.simulator import SimulatedNetwork, Simulator
from teabud_mm.files import archive, lock_folder, write_json
from teabud_mm.inference import TorchNetwork, load_detector
from teabud_mm.runtime.bundle import (
    FILES,
    MODEL_FILES,
    REPORT,
    Bundle,
)
from teabud_mm.runtime.network import Network
from teabud_mm.runtime.onnx_network import OnnxNetwork

TOOLKIT_LOG = "toolkit.log"
FAILED_LOG = "failed_toolkit.log"
# The metadata makes a folder a bundle, so it is the first to leave and the last to arrive.
BUNDLE_FILES = (*FILES, TOOLKIT_LOG)


def deploy(
    deploy_config: str, config: str, checkpoint: str | Path, work_dir: str | Path, **options: object
) -> dict:
    """Write a bundle into ``work_dir``, and return its report.

    Args:
        options: Those of :func:`teabud_mm.deploy.plan.make_plan`.
    """
    folder = Path(work_dir)
    plan = make_plan(deploy_config, config, Path(checkpoint), folder, **options)  # type: ignore[arg-type]
    source = TorchNetwork(
        load_detector(plan.cfg, plan.checkpoint), replace(plan.spec, outputs="raw")
    )
    with _staged(folder) as stage:
        onnx_file = export_onnx(plan, stage)
        network: Network = OnnxNetwork(onnx_file, plan.spec)
        check_outputs(source, network, plan.reference)
        report: dict = dict(plan.facts, map={})
        if plan.evaluator:
            report["map"][PYTORCH] = plan.evaluator.score(source, "PyTorch")
            report["map"][ONNX_RUNTIME] = plan.evaluator.score(network, "ONNX Runtime")
            if points_lost(*report["map"].values()) > plan.tolerance:
                raise lost_too_much(report)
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
        bundle.write(plan.reference, network(plan.reference))
        network.close()
        report["confidence"] = spec.confidence
        write_json(stage / REPORT, report)
    return report


def export_onnx(plan: Plan, stage: Path) -> Path:
    name = MODEL_FILES["onnxruntime"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Tracing warns of every size that it fixes.
        torch2onnx(
            plan.reference, str(stage), name, plan.deploy_cfg, plan.cfg, plan.checkpoint, "cpu"
        )
    return stage / name


def _convert(plan: Plan, onnx_file: Path, report: dict) -> Network:
    """Build with ever more layers in float16, until the simulator's mAP is within tolerance."""
    report["attempts"] = []
    for backend_config in plan.attempts():
        log = onnx_file.with_name(TOOLKIT_LOG)
        simulator = Simulator(onnx_file, backend_config, plan.spec.size_wh, plan.calibration, log)
        network = SimulatedNetwork(simulator, plan.spec)
        report.update(summarise(simulator.layers), toolkit_version=simulator.toolkit_version)
        attempt = dict(float16=backend_config["quantization_config"].get("float16", []))
        report["attempts"].append(attempt)
        if plan.evaluator:
            report["map"][SIMULATOR] = plan.evaluator.score(network, "RKNN simulator")
            attempt["points_lost"] = points_lost(report["map"][PYTORCH], report["map"][SIMULATOR])
        if not plan.evaluator or attempt["points_lost"] <= plan.tolerance:
            report["layers"] = list(map(asdict, simulator.layers))
            shutil.copyfile(simulator.model_file, onnx_file.with_name(MODEL_FILES["rknn"]))
            return network
        network.close()
    raise lost_too_much(report)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A folder to fill. Only if that succeeds do its files take the place of an earlier bundle."""
    folder.mkdir(parents=True, exist_ok=True)
    with lock_folder(folder), tempfile.TemporaryDirectory(prefix=".deploy_", dir=folder) as name:
        stage = Path(name)
        try:
            yield stage
        except Exception:
            if (stage / TOOLKIT_LOG).exists():
                (stage / TOOLKIT_LOG).replace(folder / FAILED_LOG)
            raise
        archive(folder, BUNDLE_FILES)
        for file in reversed(BUNDLE_FILES):
            if (stage / file).exists():
                (stage / file).rename(folder / file)
        (folder / FAILED_LOG).unlink(missing_ok=True)
