import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from teabud_mm.errors import DataError
from teabud_mm.images.decoding import decode, read_size


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_gives_what_a_viewer_shows(tmp_path, suffix, orientation):
    colours = np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8)
    stored = Image.fromarray(colours).resize((803, 402), Image.BILINEAR)
    exif = stored.getexif()
    exif[0x0112] = orientation
    path = tmp_path / f"photo.{suffix}"
    stored.save(path, exif=exif, quality=95) if suffix != "tif" else stored.save(path, exif=exif)
    upright = ImageOps.exif_transpose(stored)

    assert read_size(path) == upright.size
    pixels = decode(path, 96)
    assert pixels.shape == ((48, 96, 3) if orientation < 5 else (96, 48, 3))
    expected = cv2.resize(
        np.asarray(upright)[..., ::-1], pixels.shape[1::-1], interpolation=cv2.INTER_AREA
    )
    assert np.abs(pixels.astype(int) - expected).mean() < 2


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "bgr"),
    [
        ("L", 90, "jpg", (90, 90, 90)),
        ("RGBA", (10, 20, 30, 255), "png", (30, 20, 10)),
        ("CMYK", (255, 0, 0, 0), "jpg", (255, 255, 0)),
        ("I;16", 90 * 257, "png", (90, 90, 90)),
        ("I;16", 90 * 257, "tif", (90, 90, 90)),
    ],
)
def test_other_pixel_formats(tmp_path, mode, colour, suffix, bgr):
    Image.new(mode, (200, 100), colour).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(decode(tmp_path / f"a.{suffix}", 64)[5, 5], bgr, atol=1)


def test_an_oversized_image_is_refused_from_its_header(tmp_path):
    Image.new("1", (20_000, 10_000)).save(tmp_path / "huge.png")
    with pytest.raises(DataError, match=r"huge\.png.*200000000 pixels"):
        read_size(tmp_path / "huge.png")


def test_real_phone_photos(real_data):
    folder = real_data / "tea_hires_exif"
    for image in json.loads((folder / "coco.json").read_text())["images"]:
        path = folder / "Leaf Image" / image["file_name"]
        assert read_size(path) == (image["width"], image["height"])
        pixels = decode(path, 640)
        full = cv2.resize(cv2.imread(str(path)), pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
        assert np.abs(pixels.astype(int) - full).mean() < 1
