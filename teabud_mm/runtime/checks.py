"""Does this machine run a bundle rightly, and how fast?"""

import io
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from pathlib import Path

import cv2
import numpy as np

from teabud_mm.runtime.bundle import Bundle, Outputs
from teabud_mm.runtime.decode import detect
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.letterbox import read_letterboxed
from teabud_mm.runtime.network import Network

# The largest error in a score, and the RMS error of the boxes as a share of their spread.
# Rockchip's simulator is not bit-exact with the NPU.
TOLERANCES = dict(float32=(0.001, 0.001), float16=(0.02, 0.02), int8=(0.1, 0.1))


@dataclass(frozen=True)
class Agreement:
    core: int
    score_error: float
    box_error: float
    boxes: int
    expected_boxes: int
    passed: bool


def selftest(bundle: Bundle, network: Network) -> list[Agreement]:
    """Run the bundle's reference input on each core, and compare with the converter's outputs."""
    pixels, expected = bundle.reference()
    expected_boxes, expected_scores = _boxes_and_scores(expected, bundle)
    score_limit, box_limit = TOLERANCES[bundle.precision]
    agreements = []
    for core in range(network.cores):
        outputs = network(pixels)
        boxes, scores = _boxes_and_scores(outputs, bundle)
        score_error = float(np.abs(scores - expected_scores).max())
        spread = max(expected_boxes.std(), 1e-6)
        box_error = float(np.sqrt(np.mean((boxes - expected_boxes) ** 2)) / spread)
        found, wanted = (len(detect(maps, bundle.spec)) for maps in (outputs, expected))
        passed = score_error <= score_limit and box_error <= box_limit
        agreements.append(Agreement(core, score_error, box_error, found, wanted, passed))
    return agreements


def _boxes_and_scores(outputs: Outputs, bundle: Bundle) -> list[np.ndarray]:
    if bundle.spec.outputs == "end2end":  # Faint boxes come and go, and equal ones change places.
        best = np.resize(outputs["dets"][0], (5, 5))
        return [np.sort(best[:, :4], 0), best[:, 4]]
    return [
        np.concatenate([outputs[f"{kind}_{stride}"].ravel() for stride in bundle.spec.strides])
        for kind in ("boxes", "scores")
    ]


def bench(detector: Detector, photos: Sequence[Path | bytes], rounds: int) -> dict:
    """Time each stage with one picture at a time, and then the throughput of a stream."""
    pictures = list(islice(cycle(photos), rounds))
    spec, network = detector.spec, detector.network
    list(detector.stream(pictures[: 2 * network.max_in_flight]))
    detector(pictures[0])
    seconds = defaultdict(list)
    for picture in pictures:
        marks = [time.perf_counter()]
        file = io.BytesIO(picture) if isinstance(picture, bytes) else picture
        pixels, placement = read_letterboxed(file, spec.size_wh)
        marks.append(time.perf_counter())
        outputs = network(pixels)
        marks.append(time.perf_counter())
        placement.to_photo(detect(outputs, spec))
        marks.append(time.perf_counter())
        for stage, (start, end) in zip(("read", "network", "boxes"), pairwise(marks), strict=True):
            seconds[stage].append(end - start)
        seconds["latency"].append(marks[-1] - marks[0])
    start = time.perf_counter()
    boxes = sum(map(len, detector.stream(pictures)))
    return dict(
        pictures_per_second=rounds / (time.perf_counter() - start),
        in_flight=network.max_in_flight,
        boxes_per_picture=boxes / rounds,
        median_ms={stage: 1000 * float(np.median(times)) for stage, times in seconds.items()},
        p95_ms={stage: 1000 * float(np.percentile(times, 95)) for stage, times in seconds.items()},
    )


def reference_photo(bundle: Bundle) -> bytes:
    return cv2.imencode(".jpg", bundle.reference()[0])[1].tobytes()
