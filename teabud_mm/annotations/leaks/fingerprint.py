"""What is kept of each image to find its likely partners. Descriptors are rows of 256 bits."""

from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

WORK_SIDE = 400
KEYPOINTS = 256
GRID = 8
TURNS = 8
NO_FEATURES = (np.zeros((0, 2), np.float32), np.zeros((2, 0, 32), np.uint8))


class Fingerprint(NamedTuple):
    hashes: np.ndarray  # TURNS, 32: the whole picture under each turn
    points: np.ndarray  # keypoints, 2
    descriptors: np.ndarray  # 2, keypoints, 32: as the picture is, and mirrored


def turned(image: np.ndarray, turn: int) -> np.ndarray:
    """Turns 0 to 3 are quarter turns of the image, and 4 to 7 those of its mirror image."""
    return np.rot90(image[:, ::-1] if turn >= 4 else image, turn % 4)


def fingerprint(grey: np.ndarray) -> Fingerprint:
    small = cv2.resize(grey, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
    # Compare each pixel with its neighbours. Against the mean, sky and ground would set most bits.
    bits = small > cv2.blur(small, (3, 3))
    hashes = np.packbits([turned(bits, turn).ravel() for turn in range(TURNS)], axis=1)
    return Fingerprint(hashes, *_orb_features(grey))


def _orb_features(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Neighbouring tiles share only a strip along their edges, so the margin is kept narrow.
    orb = cv2.ORB.create(4 * KEYPOINTS, 1.25, 5, edgeThreshold=16, fastThreshold=7)
    found = orb.detect(grey) if min(grey.shape) > 32 else ()
    if not found:
        return NO_FEATURES

    # Each square of a grid gives its best point first, so that a dull strip has points too.
    taken: Counter[tuple[float, float]] = Counter()

    def rank_in_square(point: cv2.KeyPoint) -> int:
        square = (point.pt[0] * GRID // WORK_SIDE, point.pt[1] * GRID // WORK_SIDE)
        taken[square] += 1
        return taken[square]

    best_first = sorted(found, key=lambda point: -point.response)
    points, plain = orb.compute(grey, sorted(best_first, key=rank_in_square)[:KEYPOINTS])
    places = np.array([point.pt for point in points], np.float32)
    for point in points:
        point.pt = (grey.shape[1] - 1 - point.pt[0], point.pt[1])
        point.angle = (180 - point.angle) % 360
    _, mirrored = orb.compute(cv2.flip(grey, 1), points)
    return places, np.stack([plain, mirrored])
