"""VisDrone's rule for ignored regions.

Its official scorer drops every label and detection that lies at least half inside the union of
the ignored regions. Most converters only drop the regions' rows, so that a car found in an
unlabelled car park counts as a mistake.
"""

from dataclasses import replace

import numpy as np

from teabud_mm.annotations.records import ANY_CLASS
from teabud_mm.evaluation.results import ImageResult


def has_ignored_regions(results: list[ImageResult]) -> bool:
    return any(ANY_CLASS in result.truth.ignored.class_id for result in results)


def outside_ignored_regions(result: ImageResult) -> ImageResult:
    truth = result.truth
    regions = truth.ignored.xyxy[truth.ignored.class_id == ANY_CLASS]
    objects, found = (
        x[_covered_share(x.xyxy, regions) < 0.5] for x in (truth.objects, result.found)
    )
    return ImageResult(replace(truth, objects=objects), found)


def _covered_share(xyxy: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The regions' edges cut the image into cells, each of which is covered whole or not at all."""
    inside, shares = [], []
    for axis in (0, 1):
        edges = np.unique(regions[:, axis::2])
        low, high = xyxy[:, axis, None], xyxy[:, axis + 2, None]
        inside.append(
            (regions[:, axis, None] <= edges[:-1]) & (edges[1:] <= regions[:, axis + 2, None])
        )
        shares.append(np.diff(np.clip(edges, low, high)) / np.maximum(high - low, 1e-9))
    covered = inside[0].T @ inside[1]  # column cells, row cells
    return (shares[0] @ covered * shares[1]).sum(1)
