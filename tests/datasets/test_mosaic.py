"""The feed against the reference recipe: sample by sample, and as a distribution."""

import random

import cv2
import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from ultralytics.cfg import get_cfg
from ultralytics.data import YOLODataset

from benchmarks.inputs import random_boxes
from teabud_mm.datasets.collate import collate_samples
from teabud_mm.datasets.dataset import PhotoDataset
from teabud_mm.datasets.mosaic import Photo, around_centre, render
from teabud_mm.datasets.sample import get_objects
from teabud_mm.instances import Instances
from teabud_mm.models.colour import scale_hsv
from tests.helpers import write_rectangles

SIDE = 160
SHAPES = [(160, 160), (106, 160), (160, 120), (90, 160)]


def smooth_photo(rng, height, width):
    image = cv2.resize(rng.integers(256, size=(6, 6, 3), dtype=np.uint8), (width, height))
    xyxy = random_boxes(rng, 8, np.array([width, height]), (3, 50))
    return Photo(image, Instances(xyxy, np.zeros(8, int)))


def through_a_canvas(tiles, zoom, middle_xy):
    """The recipe as it is written: paste on a canvas of twice the side, then warp."""
    padded = np.full((4 * SIDE, 4 * SIDE, 3), 114, np.uint8)
    for photo, left, top in tiles:
        height, width = photo.pixels.shape[:2]
        padded[SIDE + top :, SIDE + left :][:height, :width] = photo.pixels
    shift = np.array(middle_xy) - zoom * SIDE
    matrix = np.column_stack([np.eye(2) * zoom, shift + (zoom - 1) / 2])  # Between pixel centres.
    canvas = padded[SIDE:-SIDE, SIDE:-SIDE]
    image = cv2.warpAffine(canvas, matrix, (SIDE, SIDE), borderValue=(114,) * 3)
    boxes = np.concatenate([photo.objects.xyxy + (left, top) * 2 for photo, left, top in tiles])
    whole = boxes.clip(0, 2 * SIDE) * zoom + np.tile(shift, 2)
    return image, whole, whole.clip(0, SIDE)


@pytest.mark.parametrize("seed", range(40))
def test_equals_a_canvas_and_a_warp(seed):
    rng = np.random.default_rng(seed)
    photos = [smooth_photo(rng, *shape) for shape in SHAPES]
    for index, photo in enumerate(photos):
        photo.objects.class_id[:] = np.arange(8) + 8 * index
    tiles = around_centre(photos, *rng.integers(SIDE // 2, SIDE * 3 // 2, 2).tolist())
    zoom, middle = rng.uniform(0.5, 1.5), rng.uniform(0.4, 0.6, 2) * SIDE
    image, objects = render(tiles, 2 * SIDE, zoom, middle.tolist(), SIDE)
    xyxy, kept = objects.xyxy, objects.class_id
    expected_image, whole, expected = through_a_canvas(tiles, zoom, middle)

    assert np.abs(image.astype(int) - expected_image).mean() < 3
    np.testing.assert_allclose(xyxy, expected[kept], atol=1.3)
    size = expected[:, 2:] - expected[:, :2]
    share = size.prod(1) / (whole[:, 2:] - whole[:, :2]).prod(1).clip(1e-9)
    assert set(np.flatnonzero((size.min(1) > 3.3) & (share > 0.25))) <= set(kept)
    assert (share[kept] > 0.03).all()


@pytest.fixture(scope="module")
def rectangles(tmp_path_factory):
    return write_rectangles(tmp_path_factory.mktemp("rectangles"), 24)


def our_samples(root, mosaic, epochs):
    dataset = PhotoDataset(root, imgsz=SIDE, pipeline=[dict(type="teabud_mm.MosaicAffine")])
    for epoch in range(epochs):
        dataset.start_epoch(epoch, mosaic)
        yield from (dataset[index] for index in range(len(dataset)))


@pytest.mark.parametrize("mosaic", [True, False])
def test_boxes_stay_on_their_pixels(rectangles, mosaic):
    checked = 0
    for sample in our_samples(rectangles, mosaic, epochs=4):
        white = sample["img"].min(2) > 160
        for x1, y1, x2, y2 in get_objects(sample).xyxy.round().astype(int):
            if min(x2 - x1, y2 - y1) > 6 and min(x1, y1) > 2 and max(x2, y2) < SIDE - 2:
                assert white[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].all()
                assert not white[(y1 + y2) // 2, [x1 - 2, x2 + 1]].any()
                assert not white[[y1 - 2, y2 + 1], (x1 + x2) // 2].any()
                checked += 1
    assert checked > 200


def describe(rgb, xywh):
    """Statistics of one sample. One box stands for it, so that the draws are independent."""
    box = xywh[np.random.randint(len(xywh))] if len(xywh) else np.zeros(4)
    padding = (rgb.max(0) - rgb.min(0) < 1) & (rgb[0] > 60) & (rgb[0] < 150)
    saturation = (rgb.max(0) - rgb.min(0)).mean()
    left_to_right = rgb[:, :, : SIDE // 2].mean() - rgb[:, :, SIDE // 2 :].mean()
    pixels = [*rgb.mean((1, 2)), rgb.std(), saturation, padding.mean().round(1), left_to_right]
    return [len(xywh), xywh[:, 2:].prod(1).sum(), *box, *pixels]


@pytest.mark.parametrize("mosaic", [True, False])
def test_same_distribution_as_ultralytics(rectangles, mosaic):
    random.seed(0)
    np.random.seed(0)
    settings = get_cfg(overrides=dict(imgsz=SIDE, mosaic=float(mosaic)))
    data = dict(names={0: "rectangle"})
    peer = YOLODataset(str(rectangles / "images"), SIDE, cache="ram", hyp=settings, data=data)
    expected = [
        describe(sample["img"].float().numpy(), sample["bboxes"].numpy())
        for sample in (peer[index % len(peer)] for index in range(40 * len(peer)))
    ]
    ours = []
    for sample in our_samples(rectangles, mosaic, epochs=40):
        batch = collate_samples([sample])
        bgr = scale_hsv(batch["inputs"], batch["data_samples"]["hsv_gains"])[0].numpy()
        xyxy = get_objects(sample).xyxy / SIDE
        xywh = np.hstack([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]])
        ours.append(describe(bgr[::-1], xywh))
    p_values = ks_2samp(np.array(ours), np.array(expected)).pvalue
    assert p_values.min() > 0.001, p_values.round(4)


def test_a_sample_depends_on_the_epoch_and_the_index_alone(rectangles):
    dataset = PhotoDataset(rectangles, imgsz=SIDE, pipeline=[dict(type="teabud_mm.MosaicAffine")])
    assert not np.array_equal(dataset[0]["img"], dataset[0]["img"]), "without epochs it is random"
    loader = torch.utils.data.DataLoader(
        dataset, 12, num_workers=1, persistent_workers=True, collate_fn=collate_samples
    )
    batches = []
    for seed, mosaic in [(1, True), (2, True), (2, False)]:
        dataset.start_epoch(seed, mosaic)
        batches.append(list(loader)[1]["inputs"])
        expected = collate_samples([dataset[index] for index in range(12, 24)])
        assert torch.equal(batches[-1], expected["inputs"])
    assert not torch.equal(batches[0], batches[1])
    assert not torch.equal(batches[1], batches[2])
