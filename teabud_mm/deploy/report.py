"""A conversion's checks, its table of scores, and its errors."""

import numpy as np

from teabud_mm.deploy.plan import ANY_LOSS
from teabud_mm.errors import UserError
from teabud_mm.runtime.network import Network

PYTORCH, ONNX_RUNTIME, SIMULATOR = "pytorch", "onnxruntime", "rknn_simulator"
AS_TRAINED = "pytorch_as_trained"  # At the checkpoint's own size, if another was asked for.
MIN_MAP50 = 0.01  # A model below this finds nothing, and has no points to lose.
TITLES = {
    AS_TRAINED: "PyTorch at the trained size",
    PYTORCH: "PyTorch",
    ONNX_RUNTIME: "ONNX Runtime",
    SIMULATOR: "RKNN simulator",
}
MAX_EXPORT_ERROR = 0.01  # In a logit or score. Rounding gives a thousandth of this.


def check_outputs(source: Network, exported: Network, pixels: np.ndarray) -> None:
    """A custom block may hold an operation that mmdeploy only approximates."""
    expected, actual = source(pixels), exported(pixels)
    if exported.spec.outputs == "end2end":
        best = max(expected[f"scores_{stride}"].max() for stride in source.spec.strides)
        expected, actual = dict(best=best), dict(best=actual["dets"][..., 4].max())
    error = np.max([np.abs(expected[name] - actual[name]).max() for name in expected])
    if not error <= MAX_EXPORT_ERROR:
        raise UserError(
            f"the ONNX model's outputs differ from PyTorch's by {error:.3g}; "
            "a block of this model needs an mmdeploy rewriter"
        )


def points_lost(report: dict) -> float:
    """Return how far the latest stage is below the best PyTorch stage."""
    stages, latest = report["map"], list(report["map"].values())[-1]
    sources = [stages[stage] for stage in (AS_TRAINED, PYTORCH) if stage in stages]
    return 100 * max(x[key] - latest[key] for x in sources for key in ("map50", "map50_95"))


def is_acceptable(report: dict) -> bool:
    finds_nothing = list(report["map"].values())[-1]["map50"] < MIN_MAP50
    return report["tolerance"] >= ANY_LOSS or not (
        finds_nothing or points_lost(report) > report["tolerance"]
    )


def table(report: dict) -> str:
    lines = ["No labelled photos were at hand, so nothing was scored; pass --data."]
    if report["map"]:
        lines = [f"{'mAP50':>8}{'mAP50-95':>10}  on {report['val_images']} val photos"]
        if report["left_out_images"]:
            lines[0] += f"; {report['left_out_images']} more are left out, as they were trained on"
    for stage, scores in report["map"].items():
        precision = report["precision"] if stage == SIMULATOR else "float32"
        lines.append(
            f"{scores['map50']:>8.3f}{scores['map50_95']:>10.3f}  {TITLES[stage]}, {precision}"
        )
    if "npu_cycles" in report:
        lines.append(
            f"Compiler's estimate for {report['target']}, not a measurement: "
            f"{report['npu_cycles'] / 1e6:.2f} M cycles, {report['npu_rw_kb']:,} KB moved\n"
            f"{report['ops']} ops, {report['float16_ops']} in float16, "
            f"{report['cpu_ops']} on the CPU besides input and output"
        )
        lines += [f"  on the CPU: {name}" for name in report["cpu_op_names"]]
    return "\n".join(lines)


def refusal(report: dict) -> UserError:
    if points_lost(report) <= report["tolerance"]:
        return UserError(
            f"the model finds next to nothing, so no bundle was written.\n{table(report)}\n"
            f"Train it for longer, check --data, or pass --tolerance {ANY_LOSS} to go on"
        )
    cures = ["accept the loss with a larger --tolerance"]
    if AS_TRAINED in report["map"]:
        cures.insert(0, "leave --imgsz out, or give a size of the photos' own shape")
    if report["precision"] == "int8" and SIMULATOR in report["map"]:
        cures = [
            "score on a larger val split, since a small one is noisy",
            "--cfg-options backend_config.common_config.quantized_algorithm=mmse (slow)",
            "--cfg-options backend_config.quantization_config.float16=neck (any pattern of names)",
            "the deploy config rknn_fp16",
            *cures,
        ]
    return UserError(
        f"converting loses more than {report['tolerance']:g} point(s) of mAP, so no bundle was "
        f"written.\n{table(report)}\nWhat to try:\n  " + "\n  ".join(cures)
    )
