"""Photos, videos, cameras and streams, each as a sequence of frames."""

import os
import re
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from teabud_mm.errors import DataError, UserError
from teabud_mm.images.finding import PICTURE_SUFFIXES, list_files, match_files
from teabud_mm.runtime.results import Origin
from teabud_mm.runtime.streams import newest

_MPEG_SUFFIXES = (".mp4", ".m4v", ".mov", ".3gp", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts")
_BARE_SUFFIXES = (".h264", ".h265", ".hevc", ".mjpg", ".mjpeg")
VIDEO_SUFFIXES = (*_MPEG_SUFFIXES, *_BARE_SUFFIXES, ".avi", ".mkv", ".webm", ".wmv", ".flv", ".asf")
DEFAULT_FPS = 25.0
NETWORK_TIMEOUT_MS = 10_000
_URL = re.compile(r"([a-z][a-z0-9+]+://)(?:.*@)?([^?#]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Frame:
    """``picture`` is a photo's path, a file's bytes, BGR pixels, or the error in reading it."""

    picture: Path | bytes | np.ndarray | DataError
    origin: Origin


@dataclass(frozen=True)
class Source:
    """Of a ``live`` source, only the newest frame counts. ``length`` may be an estimate."""

    frames: Callable[[], Iterator[Frame]]
    live: bool = False
    length: int | None = None
    files: Sequence[Path] = field(default=())

    @property
    def photos(self) -> list[Path]:
        return [file for file in self.files if not _is_video(file)]


def open_source(*names: str | Path | int) -> Source:
    """Open photos, videos, folders of them and glob patterns; or one camera or stream."""
    if any(map(_is_device, names)):
        if len(names) > 1:
            raise UserError("a camera or stream must be the only source")
        return _open_device(str(names[0]))
    # A file counts once, however many names and links lead to it.
    by_real_path: dict[str, Path] = {}
    for file in (file for name in names for file in _expand(str(name))):
        by_real_path.setdefault(os.path.realpath(file), file)
    files = list(by_real_path.values())

    def frames() -> Iterator[Frame]:
        for file in files:
            if _is_video(file):
                yield from _recording(str(file))
            else:
                yield Frame(file, Origin(str(file)))

    length = sum(_count_frames(file) if _is_video(file) else 1 for file in files)
    return Source(frames, length=length, files=files)


def open_live(name: str) -> Source:
    """A camera or stream; or a video file, played in a loop at its own speed as if it were one."""
    if not _is_device(name) and not Path(name).is_file():
        raise UserError(f"{name} is neither a camera's number, a stream's address nor a video file")

    def played() -> Iterator[Frame]:
        numbers, due = count(), time.monotonic()
        while True:
            for frame in _recording(name):
                if isinstance(frame.picture, DataError):
                    raise UserError(*frame.picture.faults)
                fps = frame.origin.fps or DEFAULT_FPS
                due = max(due + 1 / fps, time.monotonic())
                time.sleep(max(due - time.monotonic(), 0))
                yield Frame(
                    frame.picture, Origin(frame.origin.source, next(numbers), time.time(), fps)
                )

    source = _open_device(name) if _is_device(name) else None
    return source if source and source.live else Source(lambda: newest(played()), live=True)


def _is_device(name: str | Path | int) -> bool:
    text = str(name)
    numbered = isinstance(name, int) or (text.isdecimal() and not Path(text).exists())
    return numbered or text.startswith(("/dev/video", "/dev/v4l/")) or bool(_URL.match(text))


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _public_name(name: str) -> str:
    """A stream's address without the password or key that it often holds."""
    url = _URL.match(name)
    return "".join(url.groups()) if url else name


def _expand(name: str) -> list[Path]:
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return [path]
    find = list_files if path.is_dir() else match_files
    found = find(path, (*PICTURE_SUFFIXES, *VIDEO_SUFFIXES))
    if not found:
        raise UserError(f"{name} holds no photos" if path.is_dir() else f"nothing matches {name}")
    return found


@contextmanager
def _capture(name: str) -> Iterator[cv2.VideoCapture]:
    if _URL.match(name):
        waits = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC)
        options = [value for wait in waits for value in (wait, NETWORK_TIMEOUT_MS)]
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, options)
    elif _is_device(name):
        capture = cv2.VideoCapture(int(name) if name.isdecimal() else name)
    else:  # Absolute, so that FFmpeg takes no part of the name for a protocol.
        capture = cv2.VideoCapture(os.path.abspath(name), cv2.CAP_FFMPEG)  # noqa: PTH100
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Not every OpenCV turns a phone's video upright.
    try:
        yield capture
    finally:
        capture.release()


def _count_frames(file: Path | str) -> int:
    with _capture(str(file)) as capture:
        return max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)


def _read_frames(capture: cv2.VideoCapture, name: str, live: bool) -> Iterator[Frame]:
    fps = capture.get(cv2.CAP_PROP_FPS)
    for number in count():
        if not capture.grab():
            return
        captured_at = time.time() if live else None
        decoded, pixels = capture.retrieve()
        if decoded:
            origin = Origin(
                _public_name(name), number, captured_at, fps if 0 < fps <= 1000 else DEFAULT_FPS
            )
            yield Frame(pixels, origin)


def _recording(name: str) -> Iterator[Frame]:
    """Every frame of a video, and then a fault if it ended well before its header said."""
    with _capture(name) as capture:
        promised, reached = capture.get(cv2.CAP_PROP_FRAME_COUNT), 0.0
        for number, frame in enumerate(_read_frames(capture, name, live=False), 1):
            # With a variable frame rate, the count is a guess from the duration.
            by_time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 * capture.get(cv2.CAP_PROP_FPS)
            reached = max(number, by_time)
            yield frame
    if not reached or reached < 0.9 * promised - 2:
        shown = _public_name(name)
        fault = (
            f"is cut short at frame {reached:.0f} of {promised:.0f}"
            if reached
            else "is not a readable video"
        )
        yield Frame(DataError([f"{shown}: {fault}"]), Origin(shown))


def _open_device(name: str) -> Source:
    if (
        name.lower().startswith(("http", "file"))
        and Path(_public_name(name)).suffix.lower() in VIDEO_SUFFIXES
    ):
        return Source(lambda: _recording(name))

    def frames() -> Generator[Frame, None, None]:
        with _capture(name) as capture:
            if not capture.isOpened():
                raise UserError(f"cannot open the camera or stream {_public_name(name)}")
            yield from _read_frames(capture, name, live=True)
        raise UserError(f"the camera or stream {_public_name(name)} stopped sending")

    return Source(lambda: newest(frames()), live=True)
