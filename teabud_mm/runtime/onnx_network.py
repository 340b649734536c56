"""The back end for a PC."""

import threading
from pathlib import Path

import numpy as np
import onnxruntime

from teabud_mm.errors import UserError
from teabud_mm.parallel import usable_cores
from teabud_mm.runtime.bundle import ModelSpec, Outputs
from teabud_mm.runtime.network import Network, normalise


class OnnxNetwork(Network):
    """Runs a single picture on all cores, and many pictures on one core each, which is faster."""

    def __init__(self, model_file: Path, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.max_in_flight = usable_cores()
        self._model = model_file.read_bytes()
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._opening = threading.Lock()

    def run(self, pixels: np.ndarray, alone: bool) -> Outputs:
        session = self._session(self.max_in_flight if alone else 1)
        names, inputs = (
            self.spec.output_names,
            {session.get_inputs()[0].name: normalise(pixels, self.spec)},
        )
        return dict(zip(names, session.run(names, inputs), strict=True))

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
