import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from mmcv.transforms import Compose
from mmengine.registry import init_default_scope
from PIL import Image

from teabud_mm.annotations import read_dataset
from teabud_mm.config.loading import load_config
from teabud_mm.datasets import cache
from teabud_mm.datasets.dataset import PhotoDataset
from teabud_mm.errors import DataError, UserError
from teabud_mm.images.decoding import decode
from tests.helpers import write_photo

# Fills the cache slowly, and prints each photo that it decodes.
SLOW_FILL = """
import os, sys, time
from teabud_mm.annotations import read_dataset
from teabud_mm import parallel
from teabud_mm.datasets import cache
def sync(descriptor):
    os.write(1, b"decoded\\n")
    time.sleep(0.3)
os.fsync = sync
parallel.MAX_THREADS = 1
cache.ImageCache(64).fill(read_dataset(sys.argv[1], ["train"]).splits["train"])
"""


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("TEABUD_CACHE_DIR", str(tmp_path / "cache"))
    for index in range(4):
        write_photo(tmp_path / f"set/train/{index}.bmp", "0 .5 .5 .2 .2", colour=(index, 0, 9))
    write_photo(tmp_path / "set/val/0.bmp", "0 .5 .5 .2 .2")
    return read_dataset(tmp_path / "set").splits["train"]


@pytest.fixture
def decoded(monkeypatch):
    names = []
    monkeypatch.setattr(cache, "decode", lambda p, side: names.append(p.name) or decode(p, side))
    return names


def first_pixels(photos, side=64):
    store = cache.ImageCache(side)
    return [
        store.read(entry, str(photo.path), photo.size_wh)[0, 0].tolist()
        for entry, photo in zip(store.fill(photos), photos, strict=True)
    ]


def test_decodes_once_for_each_size(photos, decoded):
    assert first_pixels(photos) == first_pixels(photos) == [[9, 0, red] for red in range(4)]
    assert len(decoded) == 4
    first_pixels(photos, 96)
    assert len(decoded) == 8


def test_a_photo_replaced_under_the_same_size_and_date_misses(photos, decoded):
    first_pixels(photos)
    before = photos[1].path.stat()
    time.sleep(0.02)
    write_photo(photos[1].path, colour=(200, 0, 9))
    os.utime(photos[1].path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first_pixels(photos)[1] == [9, 0, 200]
    assert decoded[4:] == ["1.bmp"]


def test_entries_that_are_cut_short_or_deleted_are_decoded_again(photos):
    store = cache.ImageCache(64)
    entries = store.fill(photos)
    os.truncate(entries[0], 100)
    assert first_pixels(photos)[0] == [9, 0, 0]
    shutil.rmtree(store.folder)
    assert store.read(entries[2], str(photos[2].path), photos[2].size_wh)[0, 0].tolist() == [
        9,
        0,
        2,
    ]


def test_a_transform_that_draws_on_a_photo_does_not_change_the_cache(photos):
    store = cache.ImageCache(64)
    store.read(store.fill(photos)[0], "", photos[0].size_wh)[:] = 77
    assert first_pixels(photos)[0] == [9, 0, 0]


def test_entries_unused_for_a_month_are_removed(photos):
    entries = cache.ImageCache(64).fill(photos)
    for entry in entries:
        os.utime(entry, (0, time.time() - 31 * 86400))
    cache.ImageCache(64).fill(photos[:2])
    cache.ImageCache(96).fill(photos[:1])
    assert [Path(entry).exists() for entry in entries] == [True, True, False, False]


def start_fill(tmp_path):
    command = [sys.executable, "-c", SLOW_FILL, tmp_path / "set"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_two_runs_at_once_decode_each_photo_once(photos, decoded, tmp_path):
    runs = [start_fill(tmp_path) for _ in range(2)]
    assert sum(run.communicate()[0].count("decoded") for run in runs) == 4
    assert [run.returncode for run in runs] == [0, 0]
    assert first_pixels(photos) == [[9, 0, red] for red in range(4)]
    assert not decoded


def test_a_kill_in_the_middle_of_a_write_keeps_the_finished_entries(photos, decoded, tmp_path):
    with start_fill(tmp_path) as run:
        run.stdout.readline(), run.stdout.readline()
        run.send_signal(signal.SIGKILL)
    assert first_pixels(photos) == [[9, 0, red] for red in range(4)]
    assert 0 < len(decoded) < 4
    assert not list(cache.ImageCache(64).folder.glob("*.partial"))


def test_a_disk_that_fills_up_gives_a_message_and_no_bad_entry(photos, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(UserError, match=r"No space left.*TEABUD_CACHE_DIR"):
            first_pixels(photos)
    assert not list(cache.ImageCache(64).folder.glob("*.bgr*"))
    assert first_pixels(photos)[3] == [9, 0, 3]


def test_a_disk_that_is_too_small_is_refused_before_any_work(photos, decoded, monkeypatch):
    nearly_full = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: nearly_full)
    with pytest.raises(UserError, match="more than is free"):
        first_pixels(photos)
    assert not decoded


def test_every_truncated_photo_is_named(photos):
    for photo in photos[1:3]:
        os.truncate(photo.path, 500)
    with pytest.raises(DataError, match=r"(?s)1\.bmp: .*truncated.*2\.bmp: .*truncated"):
        first_pixels(photos)


@pytest.mark.parametrize("size_hw", [(300, 400), (50, 20), (1500, 1000)])
def test_the_cache_gives_what_the_stock_test_pipeline_gives(tmp_path, size_hw):
    init_default_scope("mmyolo")
    path = write_photo(tmp_path / "val/a.jpg", "0 .5 .5 .5 .25")
    colours = np.random.default_rng(0).integers(256, size=(5, 5, 3), dtype=np.uint8)
    Image.fromarray(colours).resize(size_hw[::-1], Image.BILINEAR).save(path, quality=95)
    pipeline = load_config("yolo11n").test_pipeline
    ours = PhotoDataset(tmp_path, "val", 640, pipeline=pipeline, test_mode=True)[0]
    stock = Compose(pipeline)(dict(img_path=str(path)))

    assert (ours["inputs"].float() - stock["inputs"]).abs().mean() < 1
    assert ours["data_samples"].ori_shape == stock["data_samples"].ori_shape
    assert ours["data_samples"].scale_factor == pytest.approx(
        stock["data_samples"].scale_factor, rel=0.003
    )
    height, width = size_hw
    box = ours["data_samples"].gt_instances.bboxes.tensor[0].tolist()
    assert box == [width / 4, height * 3 / 8, width * 3 / 4, height * 5 / 8]
