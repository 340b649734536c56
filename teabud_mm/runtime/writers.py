"""The files that ``teabud predict`` writes. Each writer takes the results one by one."""

import csv
import json
import re
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from teabud_mm.annotations import LabelledImage
from teabud_mm.annotations.formats.labelme import format_labelme
from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.errors import UserError
from teabud_mm.files import below_common_folder, write_json
from teabud_mm.parallel import usable_cores
from teabud_mm.runtime.drawing import draw, preview
from teabud_mm.runtime.results import Result

JSON_LINES, BOXES, COUNTS = "predictions.jsonl", "boxes.csv", "counts.csv"
DRAWN, LABELS, LABELME = "drawn", "yolo_labels", "labelme"
SUMMARY = "summary.csv"
DRAWN_SIDE = 1920
# A spreadsheet would turn these into formulas, numbers or dates. The web page uses this too.
NOT_TEXT = r"^(\s*[=+\-@]|[\t\r]|[\d\s.,:/%eE+-]*\d%?$)"


class Writer(ExitStack):
    """``files`` are the sources. Their folders, below the one they share, are mirrored."""

    names: tuple[str, ...]  # The files and folders that it writes.

    def __init__(self, folder: Path, classes: Sequence[str], files: Sequence[Path]) -> None:
        super().__init__()
        self.folder, self.classes = folder, classes
        self._places = dict(zip(map(str, files), below_common_folder(files), strict=True))
        self._taken: set[str] = set()
        self.start()

    def start(self) -> None:
        """Open the files."""

    def write(self, result: Result) -> None:
        raise NotImplementedError

    def new_file(self, below: str, result: Result, suffix: str) -> Path:
        """Return a path that no other source has, even if a.jpg lies beside a.png or A.jpg."""
        source = self._places.get(str(result.source), Path("live"))
        stems = chain([source.stem, source.name], (f"{source.name}~{n}" for n in count(2)))
        paths = (self.folder / below / source.with_name(stem + suffix) for stem in stems)
        path = next(path for path in paths if str(path).casefold() not in self._taken)
        self._taken.add(str(path).casefold())
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


class JsonLinesWriter(Writer):
    names = (JSON_LINES,)

    def start(self) -> None:
        self._file = self.enter_context((self.folder / JSON_LINES).open("w", buffering=1))

    def write(self, result: Result) -> None:
        self._file.write(json.dumps(result.as_dict(self.classes)) + "\n")


def as_text(name: object) -> str:
    """An apostrophe keeps a spreadsheet from reading a name as a formula, a number or a date."""
    text = str(name)
    return f"'{text}" if re.match(NOT_TEXT, text) else text


@contextmanager
def _open_table(path: Path) -> Iterator[Any]:
    # With a byte order mark, Excel reads UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        yield csv.writer(file, quoting=csv.QUOTE_ALL)


def write_summary(folder: Path, rows: list[list]) -> None:
    with _open_table(folder / SUMMARY) as table:
        table.writerows([as_text(x) if isinstance(x, str) else x for x in row] for row in rows)


class CsvWriter(Writer):
    names = (BOXES, COUNTS)

    def start(self) -> None:
        self._names = list(map(as_text, self.classes))
        self._counts = self._table(COUNTS, "count", *self._names)
        self._boxes = self._table(
            BOXES, "class", "confidence", "centre_x", "centre_y", "x1", "y1", "x2", "y2"
        )

    def write(self, result: Result) -> None:
        where = (as_text(result.source), result.frame, result.captured_at)
        counts = np.bincount(result.class_id, minlength=len(self.classes))
        self._counts.writerow([*where, len(result), *counts])
        places = np.hstack([(result.xyxy[:, :2] + result.xyxy[:, 2:]) / 2, result.xyxy]).tolist()
        for class_id, confidence, place in zip(result.class_id, result.scores, places, strict=True):
            self._boxes.writerow(
                [*where, self._names[class_id], f"{confidence:.4f}", *(f"{x:.1f}" for x in place)]
            )

    def _table(self, name: str, *columns: str) -> Any:
        table = self.enter_context(_open_table(self.folder / name))
        table.writerow(["source", "frame", "captured_at", *columns])
        return table


class YoloWriter(Writer):
    names = (LABELS,)

    def start(self) -> None:
        names = self.folder / LABELS / "classes.txt"
        names.parent.mkdir()
        names.write_text("".join(f"{name}\n" for name in self.classes), "utf-8")
        self._taken.add(str(names).casefold())

    def write(self, result: Result) -> None:
        suffix = ".txt" if result.frame is None else f"_{result.frame:06d}.txt"
        lines = format_yolo(result, result.size_wh)
        self.new_file(LABELS, result, suffix).write_text(lines)


class LabelMeWriter(Writer):
    """Pre-labels. Each lies beside a copy of its picture, so that the folder opens as it is."""

    names = (LABELME,)

    def write(self, result: Result) -> None:
        label = self.new_file(
            LABELME, result, ".json" if result.frame is None else f"_{result.frame:06d}.json"
        )
        picture = Path(str(result.source)) if result.pixels is None else result.pixels
        write_pre_labels(save_picture(picture, label), result, self.classes)


def save_picture(picture: object, beside: Path) -> Path:
    """Copy a photo's file, or encode a frame, under the stem of ``beside``."""
    if isinstance(picture, np.ndarray):
        beside.with_suffix(".jpg").write_bytes(cv2.imencode(".jpg", picture)[1].data)
        return beside.with_suffix(".jpg")
    return shutil.copyfile(str(picture), beside.with_suffix(Path(str(picture)).suffix))


def write_pre_labels(picture: Path, result: Result, classes: Sequence[str]) -> None:
    content = format_labelme(LabelledImage(picture, result.size_wh, result), classes)
    write_json(picture.with_suffix(".json"), content)


class DrawingWriter(Writer):
    """A JPEG for each photo, and an MP4 for each video or camera."""

    names = (DRAWN,)

    def start(self) -> None:
        self._video: tuple[Result, cv2.VideoWriter, tuple[int, int]] | None = None
        self._frames_written = 0
        self._pending: deque[Future] = deque()
        self._pool = self.enter_context(ThreadPoolExecutor(usable_cores()))
        self.callback(self._wait, 0)
        self.callback(self._end_video)

    def write(self, result: Result) -> None:
        if result.pixels is not None:
            self._add_frame(result, draw(preview(result.pixels, DRAWN_SIDE), result, self.classes))
            return
        path = self.new_file(DRAWN, result, ".jpg")
        self._pending.append(self._pool.submit(self._draw_photo, result, path))
        self._wait(2 * usable_cores())

    def _wait(self, outstanding: int) -> None:
        while len(self._pending) > outstanding:
            self._pending.popleft().result()

    def _draw_photo(self, result: Result, path: Path) -> None:
        pixels = draw(preview(Path(str(result.source)), DRAWN_SIDE), result, self.classes)
        path.write_bytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].data)

    def _add_frame(self, result: Result, pixels: np.ndarray) -> None:
        assert result.fps
        if not self._video or self._video[0].source != result.source:
            self._end_video()
            path, size_wh = self.new_file(DRAWN, result, ".mp4"), (pixels.shape[1], pixels.shape[0])
            video = cv2.VideoWriter(
                str(path.absolute()), cv2.VideoWriter.fourcc(*"mp4v"), result.fps, size_wh
            )
            if not video.isOpened():
                raise UserError(f"OpenCV cannot write the video {path}")
            self._video, self._frames_written = (result, video, size_wh), 0
        first, video, size_wh = self._video
        due = self._frames_written + 1
        if result.captured_at and first.captured_at:  # Skipped frames must not speed it up.
            due = max(due, round((result.captured_at - first.captured_at) * result.fps) + 1)
        pixels = cv2.resize(pixels, size_wh)  # A frame of another size would be dropped in silence.
        for _ in range(due - self._frames_written):
            video.write(pixels)
        self._frames_written = due

    def _end_video(self) -> None:
        if self._video:
            self._video[1].release()


WRITERS: dict[str, type[Writer]] = dict(
    jsonl=JsonLinesWriter,
    csv=CsvWriter,
    yolo=YoloWriter,
    labelme=LabelMeWriter,
    drawn=DrawingWriter,
)
