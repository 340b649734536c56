"""One camera, detected in the background, for any number of watchers."""

import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass

from teabud_mm.errors import UserError
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.results import Result
from teabud_mm.runtime.sources import Source

RETRY_SECONDS = 2


@dataclass(frozen=True)
class LiveResult:
    """``serial`` counts results, also across reconnections."""

    serial: int
    result: Result
    fps: float


class LiveView:
    """Keeps the ``latest`` result. It is None at first, and while there is a ``fault``."""

    def __init__(self, detector: Detector, source: Source) -> None:
        self.latest: LiveResult | None = None
        self.fault: str | None = None
        self._detector, self._source = detector, source
        self._serial = 0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "LiveView":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join(2 * RETRY_SECONDS)

    def _watch(self) -> None:
        while not self._stopped.is_set():
            try:
                self._follow()
            except Exception as error:  # Whatever it was, a robot must not act on a frozen result.
                self.fault = str(error) if isinstance(error, UserError) else repr(error)
            self.latest = None
            self._stopped.wait(RETRY_SECONDS)

    def _follow(self) -> None:
        arrivals: deque[float] = deque(maxlen=30)
        with closing(self._detector.stream(self._source)) as results:
            for result in results:
                arrivals.append(time.monotonic())
                fps = (len(arrivals) - 1) / max(arrivals[-1] - arrivals[0], 1e-9)
                self._serial += 1
                self.latest, self.fault = LiveResult(self._serial, result, fps), None
                if self._stopped.is_set():
                    return
