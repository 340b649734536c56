import numpy as np
import pytest

from benchmarks.inputs import random_boxes
from teabud_mm.images.geometry import flip
from teabud_mm.instances import NO_INSTANCES, Instances, concatenate


def every_field(seed, count=7):
    rng = np.random.default_rng(seed)
    return Instances(
        random_boxes(rng, count, 50, (2, 20)).round(),
        rng.integers(3, size=count),
        confidence=rng.random(count),
        keypoints=np.dstack([rng.uniform(0, 50, (count, 2, 2)), np.full((count, 2), 2)]),
        tracker_id=np.arange(count),
        xyz=rng.random((count, 3)),
    )


@pytest.mark.parametrize("name", ["class_id", "confidence", "keypoints", "tracker_id", "xyz"])
def test_a_field_of_another_length_is_refused(name):
    fields = every_field(0).fields()
    with pytest.raises(ValueError, match=f"{name} has 6 rows for 7 boxes"):
        Instances(**fields | {name: fields[name][1:]})


@pytest.mark.parametrize("seed", range(5))
def test_fields_are_indexed_and_joined_together(seed):
    whole = every_field(seed)
    joined = concatenate([whole[whole.class_id == 1], NO_INSTANCES, whole[whole.class_id != 1]])
    np.testing.assert_equal(joined[np.argsort(joined.tracker_id)].fields(), whole.fields())


def test_joining_loses_no_field_in_silence():
    whole = every_field(0)
    with pytest.raises(ValueError, match="same fields"):
        concatenate([whole, Instances(whole.xyxy, whole.class_id)])
    assert len(concatenate([])) == 0


def test_a_quarter_turn_by_hand():
    one = Instances(np.array([[1, 2, 5, 4]]), np.zeros(1), keypoints=np.array([[[1.0, 2, 1]]]))
    turned = one.transform(np.array([[0, -1, 10], [1, 0, 0]]))
    assert (turned.xyxy.tolist(), turned.keypoints.tolist()) == ([[6, 1, 8, 5]], [[[8, 1, 1]]])
    assert one.keypoints.tolist() == [[[1, 2, 1]]]


@pytest.mark.parametrize("direction", ["horizontal", "vertical", "diagonal"])
def test_a_flip_keeps_a_box_on_its_pixels(direction):
    one, pixels = every_field(3, 1), np.zeros((50, 80), np.uint8)
    x1, y1, x2, y2 = one.xyxy[0].astype(int)
    pixels[y1:y2, x1:x2] = 1
    pixels, one = flip(pixels, one, direction)
    y, x = pixels.nonzero()
    assert one.xyxy.tolist() == [[x.min(), y.min(), x.max() + 1, y.max() + 1]]


def test_splitting_undoes_joining():
    parts = [every_field(0, 3), every_field(1, 0), every_field(2, 4)]
    for part, again in zip(parts, concatenate(parts).split([3, 0, 4]), strict=True):
        np.testing.assert_equal(again.fields(), part.fields())
