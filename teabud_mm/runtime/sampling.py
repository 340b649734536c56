"""Choosing the photos or video frames that are worth labelling."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from teabud_mm.errors import DataError, UserError
from teabud_mm.outputs import new_folder, refuse_used_folder
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.drawing import preview
from teabud_mm.runtime.sources import Frame, Source, open_source
from teabud_mm.runtime.writers import save_picture, write_pre_labels

MEASURED_SIDE = 640
MAX_CANDIDATES = 8  # So many pictures of each stretch are measured, however long it is.


def sharpness(pixels: np.ndarray) -> float:
    """Fine detail against all contrast, so that a bright picture does not win by its light."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return float(cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.std() + 1))


def choose_frames(source: Source, count: int) -> list[Frame]:
    """Cut the source into ``count`` stretches, and take the sharpest picture from each.

    Neighbours look alike, so only the middle half of a stretch is looked at.
    """
    if source.live or not source.length:
        raise UserError("sample takes photos and video files, not a camera or a stream")
    stretch = max(source.length / count, 1)
    places = np.linspace(0.25, 0.75, MAX_CANDIDATES)
    wanted = {
        int((x + place) * stretch): x for x in range(min(count, source.length)) for place in places
    }
    best: dict[int, tuple[float, Frame]] = {}
    for number, frame in enumerate(source.frames()):
        if isinstance(frame.picture, DataError):
            raise frame.picture
        if number in wanted and not isinstance(frame.picture, bytes):
            score = sharpness(preview(frame.picture, MEASURED_SIDE))
            if score > best.get(wanted[number], (-1,))[0]:
                best[wanted[number]] = score, frame
    return [frame for _, frame in best.values()]


def sample(sources: Sequence[str], out: Path, count: int, detector: Detector) -> int:
    """Copy the chosen pictures into the new folder ``out``, and return how many there are.

    Each gets the detector's boxes as pre-labels in LabelMe's format.
    """
    refuse_used_folder(out)
    source = open_source(*sources)
    frames = choose_frames(source, count)
    with new_folder(out, "sample") as draft:
        for number, frame in enumerate(frames, 1):
            name = Path(str(frame.origin.source))
            # The number keeps their order, and tells photos of the same name apart.
            at = "" if frame.origin.frame is None else f"_{frame.origin.frame:06d}"
            picture = save_picture(frame.picture, draft / f"{number:03d}_{name.stem}{at}.json")
            write_pre_labels(picture, detector(picture), detector.classes)
    return len(frames)
