"""Lay one image over another, and measure how well their pixels agree."""

from typing import NamedTuple

import cv2
import numpy as np

from teabud_mm.annotations.leaks.fingerprint import Fingerprint, turned

SAME_PIXELS = 0.93  # The agreement from which two images count as the same pixels.
MAX_DISTANCE = 56
MIN_INLIERS = 6
MAX_ZOOM = 3
BLOCK = 24
MIN_CONTRAST = 1.0
# A copy may have been blurred; these are tried on the sharper side, in pixels at the working size.
BLURS = (1.5, 3.0)


class Overlay(NamedTuple):
    """``shared`` is the part that both show, as a fraction of each image."""

    agreement: float
    shared: tuple[float, float]


def match_keypoints(first: Fingerprint, second: Fingerprint) -> np.ndarray | None:
    """Return the affine matrix, perhaps with mirroring, that takes ``first`` onto ``second``."""
    matcher, best, most = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True), None, MIN_INLIERS - 1
    for descriptors, side in zip(first.descriptors, (1, -1), strict=True):
        matches = matcher.match(descriptors, second.descriptors[0])
        matches = [match for match in matches if match.distance <= MAX_DISTANCE]
        if len(matches) <= most:
            continue
        source = first.points[[match.queryIdx for match in matches]] * np.array([side, 1], "f")
        target = second.points[[match.trainIdx for match in matches]]
        matrix, inliers = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=3)
        plausible = matrix is not None and 1 / MAX_ZOOM < np.hypot(*matrix[0, :2]) < MAX_ZOOM
        if plausible and inliers.sum() > most:
            best, most = matrix * (side, 1, 1), int(inliers.sum())
    return best


def overlay_whole(first: np.ndarray, second: np.ndarray, turn: int) -> Overlay:
    aligned = cv2.resize(turned(first, turn), second.shape[1::-1])
    return Overlay(_agreement(aligned, second, np.ones(second.shape, bool)), (1.0, 1.0))


def overlay_part(first: np.ndarray, second: np.ndarray, matrix: np.ndarray) -> Overlay:
    zoom_squared = abs(np.linalg.det(matrix[:, :2]))
    if zoom_squared > 1.01:  # Compare at the coarser scale, at which both have the detail.
        agreement, shared = overlay_part(second, first, cv2.invertAffineTransform(matrix))
        return Overlay(agreement, shared[::-1])
    size = second.shape[1::-1]
    aligned = cv2.warpAffine(first, matrix, size, borderMode=cv2.BORDER_REFLECT)
    covered = cv2.warpAffine(np.ones_like(first), matrix, size)
    shared = (min(covered.sum() / zoom_squared / first.size, 1.0), covered.mean())
    x, y, width, height = cv2.boundingRect(covered)
    if not width:
        return Overlay(0.0, shared)
    window = np.s_[y : y + height, x : x + width]
    return Overlay(_agreement(aligned[window], second[window], covered[window] > 0), shared)


def _agreement(first: np.ndarray, second: np.ndarray, valid: np.ndarray) -> float:
    """The median, over small blocks, of the correlation of fine detail.

    Within a block, any change of tone or colour is about linear, and leaves this near 1. In
    the same scene at another time, the poles stay put but the leaves of most blocks have moved.
    """
    details = [_detail(image) for image in _equal_tones(first, second, valid)]
    best = _median_correlation(details[0], details[1], valid)
    if best < SAME_PIXELS:
        sharp, soft = sorted(details, key=_sharpness, reverse=True)
        for sigma in BLURS:
            best = max(
                best, _median_correlation(cv2.GaussianBlur(sharp, (0, 0), sigma), soft, valid)
            )
    return best


def _equal_tones(first: np.ndarray, second: np.ndarray, valid: np.ndarray) -> list[np.ndarray]:
    """Match the histogram of the image with more tones to the other, which may be clipped."""
    images = [first, second]
    counts = [np.bincount(image[valid], minlength=256) for image in images]
    rich, poor = np.argsort([own.max() for own in counts])
    levels = np.searchsorted(counts[poor].cumsum(), counts[rich].cumsum() - counts[rich] / 2)
    return [cv2.LUT(images[rich], levels.astype(np.uint8)), images[poor]]


def _detail(grey: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.2)
    return smooth - cv2.blur(smooth, (11, 11))


def _sharpness(detail: np.ndarray) -> float:
    return float(cv2.Laplacian(detail, cv2.CV_32F).std() / (detail.std() + 1e-6))


def _median_correlation(first: np.ndarray, second: np.ndarray, valid: np.ndarray) -> float:
    rows, columns = first.shape[0] // BLOCK, first.shape[1] // BLOCK
    if not rows or not columns:
        return 0.0

    def block_means(values: np.ndarray) -> np.ndarray:
        whole_blocks = values[: rows * BLOCK, : columns * BLOCK]
        return cv2.resize(whole_blocks, (columns, rows), interpolation=cv2.INTER_AREA)

    contrasts = np.sqrt([block_means(first * first), block_means(second * second)])
    telling = (block_means(valid.astype(np.float32)) > 0.99) & (contrasts.max(0) > MIN_CONTRAST)
    if telling.sum() < 4:
        return 0.0
    return float(
        np.median(block_means(first * second)[telling] / (contrasts.prod(0)[telling] + 1e-6))
    )
