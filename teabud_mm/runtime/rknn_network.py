"""The back end for a Rockchip board: one RKNNLite context on each NPU core."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from teabud_mm.errors import UserError
from teabud_mm.runtime.bundle import Bundle, Outputs
from teabud_mm.runtime.network import Network

# One context on all cores gains little over one core. Chips with a single core take no mask.
CORE_MASKS = dict(rk3588=(1, 2, 4), rk3576=(1, 2))
LIBRARY = Path("/usr/lib/librknnrt.so")  # RKNNLite looks nowhere else.
CHIP = Path("/proc/device-tree/compatible")
UPDATE = "take the current one from rknpu2/runtime in Rockchip's rknn-toolkit2 repository"


class RknnNetwork(Network):
    """RKNNLite logs a failure and returns -1 or None. Here each is an error with its cause."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle.spec)
        self._bundle = bundle
        self._contexts: list[Any] = []
        self._idle: SimpleQueue = SimpleQueue()
        try:
            for mask in CORE_MASKS.get(str(bundle.target), (0,)):
                self._open(mask)
        except UserError:
            self.close()
            raise
        self.cores = len(self._contexts)
        # While one picture is on a core, the next for that core is being prepared.
        self.max_in_flight = 2 * self.cores

    def run(self, pixels: np.ndarray, alone: bool) -> Outputs:
        if not self._contexts:
            raise UserError("the detector is closed")
        context = self._idle.get()  # First in, first out: successive calls visit every core.
        try:
            outputs = context.inference(inputs=[pixels[None]], data_format=["nhwc"])
        finally:
            self._idle.put(context)
        if outputs is None or any(output is None for output in outputs):
            raise UserError("the NPU gave no result; RKNNLite's log above and `dmesg` say why")
        width, height = self.spec.size_wh
        # The NPU returns a list, in the order in which the bundle names the outputs.
        names = self._bundle.output_names
        cells = [
            (height // stride, width // stride)
            for stride in (int(x.rpartition("_")[2]) for x in names)
        ]
        if [output.shape[2:] for output in outputs] != cells:
            raise UserError(
                f"the NPU's outputs do not fit the bundle: {[x.shape for x in outputs]}"
            )
        return dict(zip(names, outputs, strict=True))

    def close(self) -> None:
        while self._contexts:
            self._contexts.pop().release()

    def _open(self, core_mask: int) -> None:
        context = _import_rknn_lite()()
        self._contexts.append(context)
        if context.load_rknn(str(self._bundle.model_file)) != 0:
            raise UserError(f"RKNNLite cannot read {self._bundle.model_file}")
        if context.init_runtime(core_mask=core_mask) != 0:
            raise UserError(f"the NPU did not start: {self._diagnose()}")
        # An older library may accept the model all the same, with only a warning.
        if fault := self._too_old(context.get_sdk_version() or "", "API"):
            raise UserError(fault)
        self._idle.put(context)

    def _too_old(self, text: str, label: str) -> str | None:
        found, needed = re.search(rf"{label}: *(\d+\.\d+\.\d+)", text), self._bundle.toolkit_version
        if found and _release(found[1]) < _release(needed):
            return f"{LIBRARY} is {found[1]}, too old for a model of toolkit {needed}; {UPDATE}"
        return None

    def _diagnose(self) -> str:
        with suppress(OSError):
            chips = re.findall(r"rockchip,(r[kv]\d{4})", CHIP.read_text("latin-1"))
            # RK3566 and RK3568 share their models.
            if chips and str(self._bundle.target)[:5] not in {chip[:5] for chip in chips}:
                return f"the bundle is for {self._bundle.target}; deploy with --target {chips[-1]}"
        if not LIBRARY.is_file():
            return f"{LIBRARY} is missing or too old; {UPDATE}"
        return self._too_old(LIBRARY.read_text("latin-1"), "librknnrt version") or (
            "RKNNLite's log is above. 'Invalid RKNN model version' means that librknnrt.so is too "
            "old. Otherwise check the rknpu driver, and that this user is in the group render"
        )


def _release(version: str) -> list[int]:
    """Return the major and minor numbers. A patch release reads the same models."""
    return list(map(int, re.findall(r"\d+", version)[:2]))


def _import_rknn_lite() -> Any:
    # The import renames Python's log levels, which breaks uvicorn and ROS.
    names = {level: logging.getLevelName(level) for level in range(0, 60, 10)}
    try:
        from rknnlite.api import RKNNLite
    except ImportError as error:
        raise UserError(
            f"an RKNN bundle runs on a Rockchip board, with teabud_mm's extra [board] ({error}). "
            "For a PC, deploy with onnxruntime_raw"
        ) from error
    for level, name in names.items():
        logging.addLevelName(level, name)
    return RKNNLite
