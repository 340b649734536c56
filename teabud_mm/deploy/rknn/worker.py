"""Builds one model and then serves its simulator. It is run as a script, in a scratch folder.

The toolkit logs from C, writes into the working folder, and simulates only what the same process
has built. This file imports nothing of teabud_mm, so it also runs under the vendor's own pins.
"""

import ctypes
import io
import json
import re
import sys
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np


def pack(arrays: list[np.ndarray]) -> bytes:
    content = io.BytesIO()
    np.savez(content, *arrays)
    return content.getvalue()


def unpack(content: bytes) -> list[np.ndarray]:
    return list(np.load(io.BytesIO(content)).values())


def build(job: dict) -> Any:
    from rknn.api import RKNN

    toolkit = RKNN(verbose=True)
    _check(toolkit.config(**job["config"]))
    _check(toolkit.load_onnx("model.onnx"))
    if job["quantize"]:
        _check(toolkit.hybrid_quantization_step1("calibration.txt"))
        plan = Path("model.quantization.cfg")
        _keep_in_float16(plan, job["float16"])
        toolkit.release()
        toolkit = RKNN(verbose=True)
        _check(toolkit.hybrid_quantization_step2("model.model", "model.data", str(plan)))
    else:
        _check(toolkit.build(do_quantization=False))
    _check(toolkit.export_rknn("model.rknn"))
    _check(toolkit.init_runtime())
    return toolkit


def _keep_in_float16(plan: Path, patterns: list[str]) -> None:
    """Mark the tensors whose names match. The names are paths of PyTorch's modules."""
    from ruamel.yaml import YAML

    yaml = YAML(typ="safe")  # The default type rounds the scales, and the toolkit refuses that.
    settings = yaml.load(plan)
    settings["custom_quantize_layers"] = {
        name: "float16"
        for name in settings["quantize_parameters"]
        if any(re.search(pattern, name) for pattern in patterns)
    }
    yaml.dump(settings, plan)


def _check(status: int | None) -> None:
    if status:
        raise RuntimeError(f"the toolkit returned {status}")


def main() -> None:
    parent = Connection(int(sys.argv[1]))
    toolkit = build(json.loads(parent.recv_bytes()))
    ctypes.CDLL(None).fflush(None)  # The parent is about to read the log.
    parent.send_bytes(version("rknn-toolkit2").encode())
    while request := parent.recv_bytes():
        parent.send_bytes(pack(toolkit.inference(unpack(request), data_format="nhwc")))


if __name__ == "__main__":
    main()
