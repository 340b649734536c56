"""An RKNN model built from an ONNX file and images, with the toolkit's simulator behind it."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

import cv2
import numpy as np
import onnx

from teabud_mm.annotations.sheet import spread
from teabud_mm.deploy.rknn import worker
from teabud_mm.deploy.rknn.log import error_lines, read_layers
from teabud_mm.errors import UserError
from teabud_mm.images.decoding import read_scaled
from teabud_mm.parallel import map_in_threads
from teabud_mm.runtime.bundle import ModelSpec, Outputs
from teabud_mm.runtime.letterbox import read_letterboxed
from teabud_mm.runtime.network import Network
from teabud_mm.runtime.tiles import Tiling, cut

ISLANDS = "/float16/"  # A rewriter names a module so to keep it out of int8.


def toolkit_python(backend_config: dict) -> str:
    """The interpreter that has the toolkit: ours, unless the config names another."""
    python = shutil.which(backend_config.get("python") or sys.executable)
    if not python:
        raise UserError(
            f"backend_config.python names {backend_config['python']}, which is no program"
        )
    python = str(Path(python).absolute())
    probe = "import importlib.metadata as installed; installed.version('rknn-toolkit2')"
    if subprocess.run([python, "-c", probe], capture_output=True).returncode:
        raise UserError(
            f"converting to RKNN needs Rockchip's rknn-toolkit2, which {python} lacks. On x86-64 "
            "Linux `make install` adds it; elsewhere use docker/convert.Dockerfile. "
            "The onnxruntime configs work without it"
        )
    return python


class Simulator:
    """Builds the model, or raises. Then it maps one uint8 picture to the model's outputs.

    Args:
        calibration: Photos as they are. The toolkit would stretch them, so it is given them
            letterboxed.
        log_file: Where the toolkit's log goes, whether or not the build succeeds.
        scratch: Where to work, if not in the system's folder for temporary files.
        tile_scale: For a model that trained on tiles. Each photo then gives one tile.
    """

    def __init__(
        self,
        onnx_file: Path,
        backend_config: dict,
        size_wh: tuple[int, int],
        calibration: Sequence[Path] = (),
        log_file: Path | None = None,
        scratch: Path | None = None,
        tile_scale: float | None = None,
    ) -> None:
        quantization = backend_config["quantization_config"]
        job = dict(
            config=backend_config["common_config"],
            quantize=quantization["do_quantization"],
            float16=[ISLANDS, *name_patterns(quantization.get("float16", []))],
        )
        if job["quantize"] and not calibration:
            raise UserError("int8 needs photos to calibrate on, and there are none")
        python = toolkit_python(backend_config)
        folder = Path(tempfile.mkdtemp(prefix="teabud_rknn_", dir=scratch))
        weakref.finalize(self, shutil.rmtree, folder, True)
        self.model_file, self._log_file = folder / "model.rknn", log_file or folder / "toolkit.log"
        shutil.copyfile(onnx_file, folder / "model.onnx")
        self.output_names = [output.name for output in onnx.load(onnx_file).graph.output]
        if job["quantize"]:
            chosen = spread(calibration, quantization["max_images"])
            _write_calibration(chosen, size_wh, backend_config["channel_order"], folder, tile_scale)

        self._lock = threading.Lock()
        self._worker, theirs = Pipe()
        with theirs, self._log_file.open("wb") as log:
            # By runpy, so that the script's own folder does not come first on the import path.
            script = "import runpy, sys; runpy.run_path(sys.argv.pop(1), None, '__main__')"
            process = subprocess.Popen(
                [python, "-u", "-c", script, worker.__file__, str(theirs.fileno())],
                cwd=folder,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.close = weakref.finalize(self, _stop, process)
        self.toolkit_version = self._ask(json.dumps(job).encode()).decode()
        self.layers = read_layers(self._log())
        if error_lines(self._log()) or not self.layers:
            raise self._failure()

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        return worker.unpack(self._ask(worker.pack([pixels[None]])))

    def _ask(self, request: bytes) -> bytes:
        with self._lock, suppress(EOFError, ConnectionError):
            self._worker.send_bytes(request)
            return self._worker.recv_bytes()
        raise self._failure()

    def _log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def _failure(self) -> UserError:
        self.close()
        lines = list(dict.fromkeys(error_lines(self._log()))) or self._log().splitlines()
        return UserError("\n  ".join(["the RKNN toolkit failed:", *(x[:300] for x in lines[-6:])]))


def _stop(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()


def name_patterns(given: str | Sequence[str]) -> list[str]:
    patterns = [given] if isinstance(given, str) else list(given)
    try:
        return [re.compile(pattern).pattern for pattern in patterns]
    except (re.error, TypeError) as error:
        raise UserError(f"float16 takes regular expressions, not {given}: {error}") from error


def _write_calibration(
    photos: Sequence[Path],
    size_wh: tuple[int, int],
    channel_order: str,
    folder: Path,
    tile_scale: float | None = None,
) -> None:
    def write(index: int) -> str:
        if tile_scale:
            tiling = Tiling(tile_scale)
            whole = read_scaled(photos[index], tiling.scaled)[0]
            windows = tiling.windows((whole.shape[1], whole.shape[0]), size_wh)
            pixels = cut(whole, windows[index % len(windows)], size_wh)[0]
        else:
            pixels = read_letterboxed(photos[index], size_wh)[0]
        # The toolkit feeds a file's colours in the order red, green, blue.
        stored = pixels if channel_order == "RGB" else pixels[..., ::-1]
        (folder / f"{index}.png").write_bytes(cv2.imencode(".png", stored)[1].data)
        return f"{index}.png\n"

    names = map_in_threads(write, range(len(photos)), "Letterboxing")
    (folder / "calibration.txt").write_text("".join(names))


class SimulatedNetwork(Network):
    """The runtime's back end for the toolkit's simulator."""

    def __init__(self, simulator: Simulator, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.simulator = simulator

    def run(self, pixels: np.ndarray, alone: bool) -> Outputs:
        return dict(zip(self.simulator.output_names, self.simulator(pixels), strict=True))

    def close(self) -> None:
        self.simulator.close()
