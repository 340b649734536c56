"""What augmenters and photo apps do to a copy."""

import cv2
import numpy as np


def hue_shifted(image):
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV).astype(int) + np.array([15, 30, 0])
    hsv[..., 0] %= 180
    return cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2BGR)


def tilted(image):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 17, 1)
    return cv2.warpAffine(image, matrix, (width, height))


def blurred(image, sigma_at_640):
    return cv2.GaussianBlur(image, (0, 0), sigma_at_640 * max(image.shape) / 640)


def noisy(image):
    noise = np.random.default_rng(0).normal(0, 12, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


ALTERATIONS = dict(
    mirrored=lambda image: image[:, ::-1],
    upside_down=lambda image: image[::-1],
    quarter_turn=np.rot90,
    transposed=lambda image: image.swapaxes(0, 1),
    tilted=tilted,
    brighter=lambda image: cv2.convertScaleAbs(image, alpha=1.5, beta=10),
    darker=lambda image: (255 * (image / 255) ** 1.8).astype(np.uint8),
    hue_shifted=hue_shifted,
    grey=lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    blurred=lambda image: blurred(image, 2),
    very_blurred=lambda image: blurred(image, 5),
    noisy=noisy,
    compressed=lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [1, 20])[1], 1),
    small=lambda image: cv2.resize(image, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA),
    stretched=lambda image: cv2.resize(image, (640, 416), interpolation=cv2.INTER_AREA),
    cropped=lambda image: image[len(image) // 4 :, : -image.shape[1] // 4],
    everything=lambda image: blurred(hue_shifted(np.rot90(image[30:, :-40])[::-1].copy()), 1),
)
