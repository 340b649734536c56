from types import SimpleNamespace

import numpy as np

from teabud_mm.datasets.mosaic import MosaicAffine
from teabud_mm.datasets.sample import get_objects, set_objects
from teabud_mm.instances import Instances

SIDE = 64


def samples(**options):
    """A white bar near one corner of a grey photo, unmoved but for ``options``."""
    transform = MosaicAffine(scale=0, translate=0, **options)
    dataset = SimpleNamespace(imgsz=SIDE)
    image = np.full((SIDE, SIDE, 3), 100, np.uint8)
    image[4:10, 8:28] = 255
    photo = dict(img=image, mosaic=False, dataset=dataset, hsv_gains=np.ones(3))
    set_objects(photo, Instances(np.array([[8.0, 4, 28, 10]]), np.zeros(1, int)))
    return [transform(dict(photo, rng=np.random.default_rng(seed))) for seed in range(80)]


def test_turning_gives_eight_orientations_and_the_box_follows():
    seen = set()
    for sample in samples(turn=True):
        y, x = np.nonzero(sample["img"][..., 0] == 255)
        assert get_objects(sample).xyxy.tolist() == [[x.min(), y.min(), x.max() + 1, y.max() + 1]]
        seen.add(tuple(get_objects(sample).xyxy[0]))
    assert len(seen) == 8


def test_a_cast_scales_each_channel_alone_and_saturates():
    images = np.stack([sample["img"] for sample in samples(cast=0.2, flip=0)])
    grey, white = images[:, -1, -1], images[:, 5, 10]
    assert 80 <= grey.min() < 85
    assert 115 < grey.max() <= 120
    assert abs(np.corrcoef(grey.T)[0, 1:]).max() < 0.4
    assert (white[grey > 100] == 255).all()
