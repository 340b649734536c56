"""The page in headless Chromium, on a phone-sized screen."""

import csv
import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.serving import served
from teabud_mm.runtime import Detector
from tests.helpers import write_canopy, write_video

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
TOKEN = "sixteen-or-more-letters"
HOSTILE = '=1+1"<img src=x onerror=document.title=1>.jpg'


@pytest.fixture(scope="module")
def site(bundle, tmp_path_factory):
    video = write_video(tmp_path_factory.mktemp("camera") / "a.avi", 10)
    with (
        served(bundle, "--camera", video, TEABUD_TOKEN=TOKEN) as (address, _),
        sync_playwright() as tool,
    ):
        yield tool.chromium.launch(executable_path=CHROMIUM), address.replace("YOUR_TOKEN", TOKEN)


@pytest.fixture
def page(site):
    browser, address = site
    page, faults, requests = browser.new_page(viewport=dict(width=360, height=640)), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    expect(page.locator("#camera")).to_be_visible()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.close()
    assert not faults
    assert all(url.startswith((address.partition("#")[0], "data:", "blob:")) for url in requests)


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path().read_text("utf-8-sig").splitlines()


def test_upload_threshold_and_downloads_with_a_hostile_name(page, bundle, tmp_path):
    photo = write_canopy(tmp_path / "a.jpg", (300, 400), orientation=6)
    files = {"broken.jpg": b"no photo", HOSTILE: photo.read_bytes()}
    page.set_input_files(
        "#files", [dict(name=x, mimeType="image/jpeg", buffer=files[x]) for x in files]
    )
    expected = Detector(bundle)(photo)
    assert len(expected) > 0
    expect(page.locator("#count")).to_have_text(str(len(expected)))
    expect(page.locator("#photos span")).to_have_text(
        [HOSTILE, str(len(expected)), "broken.jpg", "failed"]
    )
    assert page.locator("img").count() == 0
    assert page.evaluate("[view.width, view.height]") == [300, 400]
    x1, y1, x2, _ = expected.xyxy[0].tolist()
    on_the_box = f"[...view.getContext('2d').getImageData({(x1 + x2) / 2}, {y1}, 1, 1).data]"
    assert page.evaluate(on_the_box)[1] < 100 < page.evaluate(on_the_box)[0]

    rows = list(csv.DictReader(downloaded(page, "#csv")))
    assert [row["source"] for row in rows] == [f"'{HOSTILE}"] * len(expected)
    assert float(rows[0]["centre_x"]) == pytest.approx((x1 + x2) / 2, abs=0.1)
    for threshold in (0.05, 1):
        page.fill("#threshold", str(threshold))
        count = len(Detector(bundle, threshold)(photo))
        expect(page.locator("#count")).to_have_text(str(count))
        assert len(json.loads(downloaded(page, "#json")[0])["xyxy"]) == count


def test_the_live_view(page):
    page.click("#camera")
    expect(page.locator("#fps")).to_have_text(re.compile(r"[1-9]\d*\.\d FPS"))
    pictures = {page.wait_for_timeout(70) or page.evaluate("view.toDataURL()") for _ in range(15)}
    assert len(pictures) > 2
    expect(page.locator("#positions tr").first).to_be_visible()
    page.click("#camera")
    expect(page.locator("#fps")).to_be_empty()


def test_without_the_token_the_page_says_so(site):
    page = site[0].new_page()
    page.goto(site[1].partition("#")[0])
    expect(page.locator("#message")).to_contain_text("#token=")
