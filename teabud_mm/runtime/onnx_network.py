"""The back end for a PC."""

import threading
from pathlib import Path

import numpy as np
import onnxruntime

from teabud_mm.errors import UserError
from teabud_mm.parallel import usable_cores
from teabud_mm.runtime.bundle import ModelSpec
from teabud_mm.runtime.network import Network, normalise


class OnnxNetwork(Network):
    """A lone picture is spread over the cores. Many get one core each, which wastes less."""

    def __init__(self, model_file: Path, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.lanes = usable_cores()
        self._model = model_file.read_bytes()
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._opening = threading.Lock()

    def run(self, pixels: np.ndarray, alone: bool) -> list[np.ndarray]:
        session = self._session(self.lanes if alone else 1)
        return session.run(None, {session.get_inputs()[0].name: normalise(pixels, self.spec)})

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        with self._opening:
            if threads not in self._sessions:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = threads
                options.log_severity_level = 3
                # Idle threads would otherwise spin on the cores that decode the next photo.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                try:
                    self._sessions[threads] = onnxruntime.InferenceSession(
                        self._model, options, ["CPUExecutionProvider"]
                    )
                except Exception as error:  # Its error classes share no other base.
                    raise UserError(f"ONNX Runtime cannot load the model: {error}") from error
            return self._sessions[threads]
