import itertools
import subprocess
import sys
import threading
import time

import cv2
import numpy as np
import pytest
from mmdet.apis import inference_detector, init_detector

from teabud_mm.errors import DataError, UserError
from teabud_mm.runtime import Detector
from teabud_mm.runtime.sources import open_live, open_source
from teabud_mm.runtime.streams import in_order, newest
from tests.helpers import assert_same_boxes, columns, write_canopy, write_video


def test_a_bundle_gives_mmdetections_boxes_for_each_kind_of_picture(bundle, trained, tmp_path):
    checkpoint = trained("yolo_lmtb")
    model = init_detector(str(checkpoint.with_name("config.py")), str(checkpoint), device="cpu")
    detector = Detector(bundle, confidence=0.01, full_decode=True)
    for size_wh, orientation in (((1280, 720), 1), ((750, 1000), 6), ((70, 64), 1)):
        photo = write_canopy(tmp_path / "a.jpg", size_wh, 1, orientation)
        expected = columns(inference_detector(model, str(photo)))
        for picture in (photo, str(photo), photo.read_bytes(), cv2.imread(str(photo))):
            found = detector(picture)
            assert found.size_wh == size_wh
            assert_same_boxes(columns(found), expected)


def test_real_phone_photos(bundle, trained, real_data):
    checkpoint = trained("yolo_lmtb")
    model = init_detector(str(checkpoint.with_name("config.py")), str(checkpoint), device="cpu")
    photos = sorted(real_data.glob("tea_hires_exif/*/*.jpg"))
    results = Detector(bundle, confidence=0.001, full_decode=True).stream(photos)
    for photo, found in zip(photos, results, strict=True):
        expected = columns(inference_detector(model, str(photo)))
        assert_same_boxes(columns(found), expected, above=0.9 * expected[1][0])


def test_the_commands_run_without_torch_or_an_mm_package(bundle, tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'mmengine', 'mmcv', 'onnx']))\n"
        "from teabud_mm.cli import main\n"
        "bundle, photo = sys.argv[1:]\n"
        "assert main(['predict', bundle, photo, '--save', 'jsonl', 'csv', 'yolo', 'drawn']) == 0\n"
        "assert main(['selftest', bundle]) == main(['bench', bundle, '--rounds', '3']) == 0\n"
        "import teabud_mm.runtime.web.server"
    )
    photo = write_canopy(tmp_path / "a.jpg", (96, 96))
    output = subprocess.check_output([sys.executable, "-c", script, bundle, photo], cwd=tmp_path)
    assert b"passed" in output
    assert b"throughput" in output


def test_a_stream_equals_single_calls_even_if_its_array_is_reused(bundle, tmp_path):
    detector = Detector(bundle)
    pictures = [cv2.imread(str(write_canopy(tmp_path / "a.jpg", (96, 96), n))) for n in range(12)]

    def into_one_array():
        buffer = np.empty_like(pictures[0])
        for picture in pictures:
            buffer[:] = picture
            yield buffer

    for picture, found in zip(pictures, detector.stream(into_one_array()), strict=True):
        assert_same_boxes(columns(found), columns(detector(picture)))
    assert len(list(detector.stream(pictures[0]))) == 1
    assert list(detector.stream([])) == []


def test_a_program_may_end_with_a_stream_open(bundle, tmp_path):
    script = (
        "import sys; from teabud_mm.runtime import Detector\n"
        "results = Detector(sys.argv[1]).stream(sys.argv[2]); next(results)"
    )
    video = write_video(tmp_path / "a.avi", 40)
    ended = subprocess.run([sys.executable, "-c", script, bundle, video], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_faults(bundle, tmp_path):
    detector, faults = Detector(bundle), []
    good = write_canopy(tmp_path / "a.jpg", (96, 96))
    pictures = [good, good.read_bytes()[:1500], tmp_path / "absent.jpg", good]
    assert len(list(detector.stream(pictures, faults.append))) == len(faults) == 2
    with pytest.raises(DataError, match="truncated"):
        list(detector.stream(pictures))
    for wrong in (None, np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), "B")):
        with pytest.raises(TypeError, match="BGR of uint8"):
            detector(wrong)
    with pytest.raises(ValueError, match="confidence cannot be 25"):
        Detector(bundle, confidence=25)


def test_work_ahead_is_ordered_bounded_and_stops():
    threads, taken, closed = threading.active_count(), [], []

    def numbers():
        try:
            for number in itertools.count():
                taken.append(number)
                yield number
        finally:
            closed.append(True)

    def unevenly(number):
        time.sleep(0.003 * (number % 3))
        return number

    results = in_order(unevenly, numbers(), 3, 5)
    assert list(itertools.islice(results, 30)) == list(range(30))
    results.close()
    assert len(taken) <= 35
    assert closed
    assert threading.active_count() <= threads


def test_the_newest_item_wins_and_a_failure_arrives_last():
    first_seen, all_sent = threading.Event(), threading.Event()

    def camera():
        yield 0
        first_seen.wait()
        yield from range(1, 100)
        all_sent.set()
        raise UserError("unplugged")

    items = newest(camera())
    assert next(items) == 0
    first_seen.set()
    all_sent.wait()
    assert next(items) == 99
    with pytest.raises(UserError, match="unplugged"):
        next(items)


def test_a_slow_reader_of_a_live_source_gets_fresh_results(bundle, tmp_path):
    results = Detector(bundle).stream(open_live(str(write_video(tmp_path / "a.avi", 5, fps=50))))
    first = next(results)
    time.sleep(1.5)
    second = next(results)
    results.close()
    assert second.frame > first.frame + 10
    assert second.captured_at > first.captured_at + 0.5


def test_a_camera_by_its_number(bundle, tmp_path, monkeypatch):
    video, opened = write_video(tmp_path / "a.avi", 5), cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: opened(str(video) * (number == 3)))
    results = []
    with pytest.raises(UserError, match="3 stopped sending"):
        for result in Detector(bundle).stream(3):
            results.append(result)
    assert (results[-1].source, results[-1].frame) == ("3", 4)
    assert results[-1].captured_at == pytest.approx(time.time(), abs=60)
    with pytest.raises(UserError, match="cannot open the camera"):
        next(Detector(bundle).stream("7"))


def test_a_streams_password_is_not_repeated(tmp_path, monkeypatch):
    video, opened = write_video(tmp_path / "a.avi", 2), cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: opened(str(video)))
    frames = open_source("rtsp://admin:se@cret@camera.invalid/live?key=secret").frames()
    assert next(frames).origin.source == "rtsp://camera.invalid/live"
    with pytest.raises(UserError, match=r"rtsp://camera.invalid/live stopped"):
        list(frames)
