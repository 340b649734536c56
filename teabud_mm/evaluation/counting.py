"""How well the number of detections in a photo gives its number of objects."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from teabud_mm.evaluation.results import ImageResult


def count_scores(labelled: np.ndarray, found: np.ndarray) -> dict:
    """Score the counts of some photos. A figure that the photos cannot give is None.

    ``bias`` is how far the total is off, as a share of the true total. ``r2`` is measured against
    the line found = labelled, so unlike a correlation it also falls with a steady bias.
    """
    errors, spread = found - labelled, ((labelled - labelled.mean()) ** 2).sum()
    return dict(
        images=len(labelled),
        labelled=int(labelled.sum()),
        found=int(found.sum()),
        bias=float(errors.sum() / labelled.sum()) if labelled.any() else None,
        mean_error=float(np.abs(errors).mean()),
        r2=float(1 - (errors**2).sum() / spread) if spread else None,
    )


def count_report(results: list[ImageResult], groups: Sequence[str]) -> dict:
    """Score the counts of all photos, and of each group."""
    labelled, found = counts_of(results)
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    by_group = {x: count_scores(labelled[members[x]], found[members[x]]) for x in sorted(members)}
    return dict(count_scores(labelled, found), by_group=by_group)


def counts_of(results: list[ImageResult]) -> np.ndarray:
    return np.array([(len(result.truth.objects), len(result.found)) for result in results]).T
