import colorsys

import numpy as np
import torch
from ultralytics.data.augment import RandomHSV

from benchmarks.inputs import detector
from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.models.colour import scale_hsv


def jitter(bgr, gains):
    images = torch.tensor(bgr).permute(0, 3, 1, 2)
    return scale_hsv(images, torch.tensor(gains).float()).permute(0, 2, 3, 1).numpy()


def test_equals_the_standard_library():
    rng = np.random.default_rng(0)
    bgr = rng.integers(256, size=(6, 1, 300, 3), dtype=np.uint8)
    bgr[:, 0, :27] = np.array([0, 114, 255])[list(np.ndindex(3, 3, 3)),]  # Greys and ties.
    gains = 1 + rng.uniform(-1, 1, (6, 3)) * (0.2, 0.7, 0.4)
    for image, gain, result in zip(bgr, gains, jitter(bgr, gains), strict=True):
        hsv = np.array([colorsys.rgb_to_hsv(*pixel[::-1] / 255) for pixel in image[0]]) * gain
        expected = [colorsys.hsv_to_rgb(h % 1, min(s, 1), min(v, 1))[::-1] for h, s, v in hsv]
        np.testing.assert_allclose(result[0], np.array(expected) * 255, atol=0.01)


def test_equals_ultralytics_up_to_its_rounding():
    image, _ = draw_canopy(np.random.default_rng(0), 96)
    for seed in range(10):
        np.random.seed(seed)
        gains = 1 + np.random.uniform(-1, 1, 3) * (0.015, 0.7, 0.4)
        np.random.seed(seed)
        expected = RandomHSV(0.015, 0.7, 0.4)(dict(img=image.copy()))["img"]
        assert np.abs(jitter(image[None], gains[None])[0] - expected).mean() < 1.5


def test_the_preprocessor_jitters_then_gives_rgb_from_0_to_1():
    bgr = torch.tensor([20, 40, 200], dtype=torch.uint8).view(1, 3, 1, 1).expand(2, 3, 32, 32)
    gains = torch.tensor([[1, 1, 1], [1, 1, 0.5]])
    batch = dict(inputs=bgr, data_samples=dict(bboxes_labels=torch.zeros(0, 6), hsv_gains=gains))
    inputs = detector("yolo11n").data_preprocessor(batch, training=True)["inputs"]
    np.testing.assert_allclose(inputs[..., 0, 0] * 255, [[200, 40, 20], [100, 20, 10]], atol=1e-3)
