import json

import cv2
import numpy as np
import pytest

from benchmarks.inputs import random_boxes
from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.cli import main
from teabud_mm.instances import Instances
from teabud_mm.runtime import Detector, Tiling
from teabud_mm.runtime.tiles import merge_tiles

TWO_TILES = np.array([[0, 0, 100, 100], [80, 0, 180, 100]])


def as_each_tile_sees(xyxy, windows, rng=None):
    """A detector that finds whatever part of an object is in its tile."""
    for window in windows:
        corner = np.tile(window[:2], 2)
        seen = np.clip(xyxy, corner, np.tile(window[2:], 2)) - corner
        seen = seen[(seen[:, 2:] - seen[:, :2] > 1).all(1)].astype(np.float32)
        confidence = rng.uniform(0.5, 1, len(seen)) if rng else np.full(len(seen), 0.9)
        yield Instances(seen, np.zeros(len(seen), int), confidence)


def merged(xyxy, windows, rng=None):
    found = merge_tiles(
        list(as_each_tile_sees(np.array(xyxy).reshape(-1, 4), windows, rng)), windows
    )
    assert (np.diff(found.confidence) <= 0).all()
    return sorted(found.xyxy.tolist())


@pytest.mark.parametrize(
    "xyxy",
    [
        [],
        [[0, 0, 10, 10], [170, 90, 180, 100]],  # At the photo's own border
        [[85, 10, 95, 20]],  # Whole in both tiles
        [[70, 10, 90, 20]],  # Whole in one, and cut in the other
        [[50, 10, 130, 30]],  # Wider than the overlap, and so cut in both
        [[83, 10, 97, 40], [86, 15, 94, 25]],  # A small bud in front of a large one
        [[82, 10, 95, 30], [85, 12, 98, 32], [90, 60, 115, 80]],  # Neighbours, and one on the seam
    ],
)
def test_each_bud_appears_once(xyxy):
    assert merged(xyxy, TWO_TILES) == sorted(xyxy)


def test_classes_stay_apart_only_in_scoring_and_a_lone_sliver_goes():
    def one(xyxy, class_id):
        return Instances(np.array([xyxy], "f"), np.array([class_id]), np.ones(1))

    undecided = [one([85, 10, 95, 20], 0), one([5, 10, 15, 20], 1)]
    assert [len(merge_tiles(undecided, TWO_TILES, x)) for x in (False, True)] == [1, 2]
    assert len(merge_tiles([one([96, 10, 100, 20], 0), one([50, 50, 60, 60], 0)], TWO_TILES)) == 1


@pytest.mark.parametrize("seed", range(20))
def test_random_scenes_come_back_whole(seed):
    rng = np.random.default_rng(seed)
    side = int(rng.integers(500, 1500))
    xyxy = random_boxes(rng, 60, side, (15, 130)).round()
    windows = Tiling().windows((side, side), (320, 256))
    assert windows[:, 2:].max(0).tolist() == [side, side]
    assert merged(xyxy, windows, rng) == sorted(xyxy.tolist())


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    """Six by four synthetic scenes in one photo, at twice the size that the model knows."""
    rng, folder = np.random.default_rng(5), tmp_path_factory.mktemp("wall")
    pixels, boxes = np.zeros((4 * 192, 6 * 192, 3), np.uint8), []
    for top in range(0, 4 * 192, 192):
        for left in range(0, 6 * 192, 192):
            pixels[top : top + 192, left : left + 192], xyxy = draw_canopy(rng, 192)
            boxes += (xyxy + (left, top) * 2).tolist()
    cv2.imwrite(str(folder / "wall.jpg"), pixels)
    (folder / "wall.txt").write_text(
        format_yolo(Instances(np.array(boxes), np.zeros(len(boxes), int)), (6 * 192, 4 * 192))
    )
    (folder / "data.yaml").write_text("train: .\nval: .\nnames: [synthetic bud]\n")
    return folder, len(boxes)


def test_tiles_find_what_the_shrunken_photo_hides(bundle, trained, wall, tmp_path):
    folder, buds = wall
    assert len(Detector(bundle)(folder / "wall.jpg")) < buds / 4
    tiled = Detector(bundle, tiling=Tiling(0.5))
    for picture in (folder / "wall.jpg", cv2.imread(str(folder / "wall.jpg"))):
        assert len(tiled(picture)) == pytest.approx(buds, 0.15)

    command = ["test", "yolo_lmtb", str(trained("yolo_lmtb")), "--data", str(folder / "data.yaml")]
    assert main([*command, "--tile-scale", "0.5", "--work-dir", str(tmp_path)]) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["tiling"] == dict(scale=0.5, overlap=0.2)
    assert metrics["map50"] > 0.8


def test_a_photo_smaller_than_a_tile(bundle):
    pixels = draw_canopy(np.random.default_rng(1), 96)[0][:70]
    tiled, plain = Detector(bundle, tiling=Tiling())(pixels), Detector(bundle)(pixels)
    assert len(plain) > 0
    np.testing.assert_allclose(tiled.xyxy, plain.xyxy, atol=0.01)
