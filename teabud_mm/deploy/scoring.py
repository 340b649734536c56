"""Each stage of a conversion scored on the val split, through the runtime's own code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from teabud_mm.annotations import LabelledImage
from teabud_mm.evaluation.coco import score_coco
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.parallel import map_in_threads
from teabud_mm.runtime.decode import detect
from teabud_mm.runtime.letterbox import read_letterboxed
from teabud_mm.runtime.network import Network

COMPARED = ("map50", "map50_95")


@dataclass(frozen=True)
class Exam:
    """The photos, and the threshold and limit of ``teabud test``."""

    images: Sequence[LabelledImage]
    confidence: float
    limit: int

    def score(self, network: Network, title: str) -> dict:
        spec = replace(network.spec, confidence=self.confidence)

        def predict(image: LabelledImage) -> ImageResult:
            pixels, placement = read_letterboxed(image.path, spec.size_wh)
            found = placement.to_photo(detect(network(pixels, alone=False), spec, self.limit))
            return ImageResult(image, found.xyxy, found.confidence, found.class_id)

        results = map_in_threads(predict, self.images, title, network.lanes)
        scores = score_coco(results, spec.classes)
        return dict(scores.summary(), confidence=scores.confidence)


def points_lost(reference: dict, scores: dict) -> float:
    return 100 * max(reference[key] - scores[key] for key in COMPARED)
