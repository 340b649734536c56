"""Scoring through the runtime's own code: converted models, and tiled photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tqdm import tqdm

from teabud_mm.annotations import LabelledImage
from teabud_mm.evaluation.coco import score_coco
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.runtime import Detector, Tiling
from teabud_mm.runtime.network import Network


@dataclass(frozen=True)
class RuntimeEvaluator:
    """Scores a network of any back end on labelled photos.

    Args:
        images: The photos.
        confidence: The lowest score of a detection, from the model's ``test_cfg``.
        limit: The most detections in one photo.
        tiling: As for the runtime's ``Detector``.
    """

    images: Sequence[LabelledImage]
    confidence: float
    limit: int
    tiling: Tiling | Literal[False] | None = None

    def results(self, network: Network, title: str) -> list[ImageResult]:
        detector = Detector(
            network, self.confidence, max_detections=self.limit, tiling=self.tiling, per_class=True
        )
        results = detector.stream([image.path for image in self.images])
        progress = tqdm(results, title, len(self.images), delay=2, disable=None)
        return [
            ImageResult(image, found) for found, image in zip(progress, self.images, strict=True)
        ]

    def score(self, network: Network, title: str) -> dict:
        scores = score_coco(self.results(network, title), network.spec.classes)
        return dict(scores.summary(), confidence=scores.confidence)
