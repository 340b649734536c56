"""Photos and frames in, boxes out."""

import copy
import io
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from teabud_mm.errors import DataError, UserError
from teabud_mm.images.decoding import read_scaled
from teabud_mm.images.geometry import resize
from teabud_mm.instances import Instances
from teabud_mm.runtime.bundle import Bundle, read_bundle
from teabud_mm.runtime.decode import detect
from teabud_mm.runtime.letterbox import Placement, letterbox, read_letterboxed
from teabud_mm.runtime.network import Network
from teabud_mm.runtime.results import Origin, Result
from teabud_mm.runtime.sources import Frame, Source, open_source
from teabud_mm.runtime.streams import in_order, newest
from teabud_mm.runtime.tiles import Tiling, cut, merge_tiles, tiling_for

Picture = str | Path | bytes | np.ndarray
TILED_AT_ONCE = 2  # One photo is decoded while the tiles of another run.


def open_network(bundle: Bundle) -> Network:
    if bundle.backend == "rknn":
        from teabud_mm.runtime.rknn_network import RknnNetwork

        return RknnNetwork(bundle)
    from teabud_mm.runtime.onnx_network import OnnxNetwork

    return OnnxNetwork(bundle.model_file, bundle.spec)


class Detector(AbstractContextManager):
    """Finds objects in photos and frames with a bundle. Several threads may use one detector.

    Args:
        model: A bundle's folder, or "starter" for the weights that ship with the package.
        confidence: The least score of a box. By default the bundle's, where F1 was best.
        iou: The overlap above which the less confident of two boxes is dropped.
        max_detections: By default there is no limit.
        tiling: Cut each photo into tiles, instead of shrinking it to the model's input.
            By default a model that trained on tiles does so, and False stops that.
        full_decode: Decode large JPEGs whole, as MMYOLO does, and not at a reduced scale.
        per_class: Let an object have a box for each class, as scoring does. By default it has
            one box, with its best class.

    Example:
        >>> detector = Detector("bundle")
        >>> found = detector("photo.jpg")
        >>> print(len(found), found.xyxy, found.confidence, found.class_id)
    """

    def __init__(
        self,
        model: str | Path | Network,
        confidence: float | None = None,
        iou: float | None = None,
        max_detections: int | None = None,
        tiling: Tiling | Literal[False] | None = None,
        full_decode: bool = False,
        per_class: bool = False,
    ) -> None:
        if max_detections is not None and max_detections < 1:
            raise ValueError(f"max_detections cannot be {max_detections}")
        self.network = model if isinstance(model, Network) else open_network(read_bundle(model))
        spec = self.network.spec
        self.spec = replace(
            spec,
            confidence=spec.confidence if confidence is None else float(confidence),
            iou=spec.iou if iou is None else float(iou),
        )
        if spec.outputs == "end2end" and self.spec.iou > spec.iou:
            raise UserError(
                f"this model has NMS at IoU {spec.iou} built in; deploy onnxruntime_raw"
            )
        self.classes = spec.classes
        self.max_detections = max_detections
        self.tiling = tiling_for(spec.tile_scale, tiling)
        self.full_decode = full_decode
        self.per_class = per_class
        self.workers = TILED_AT_ONCE if self.tiling else self.network.max_in_flight

    def with_confidence(self, confidence: float) -> "Detector":
        """Return a detector with another threshold, which shares this one's network."""
        other = copy.copy(self)
        other.spec = replace(self.spec, confidence=float(confidence))
        return other

    def __call__(self, picture: Picture, alone: bool = True) -> Result:
        """Detect in a photo's file, its bytes, or an array of BGR pixels as OpenCV gives them.

        Args:
            alone: Pass False if other threads are calling too, so that each keeps to one core.
        """
        return self._detect(_frame(picture), alone)

    def stream(
        self,
        sources: Source | str | Path | int | Iterable[Picture],
        on_error: Callable[[DataError], None] | None = None,
    ) -> Generator[Result, None, None]:
        """Detect in many pictures at once, and yield the results in order.

        From a camera or stream, frames and results that nobody was ready for are skipped.

        Args:
            sources: Pictures; or a folder, glob, video, camera number or stream address.
            on_error: Is given the fault of a damaged file, and the rest go on. Without it, the
                fault is raised.
        """
        if isinstance(sources, str | Path | int):
            sources = open_source(sources)
        elif isinstance(sources, bytes) or (isinstance(sources, np.ndarray) and sources.ndim < 4):
            sources = [sources]
        threads = self.workers
        if not isinstance(sources, Source):
            # Arrays are copied, because the caller may read its next frame into the same one.
            frames = (_frame(x.copy() if isinstance(x, np.ndarray) else x) for x in sources)
            outcomes = in_order(self._try, frames, threads, 2 * threads)
        elif sources.live:
            outcomes = newest(in_order(self._try, sources.frames(), threads, threads))
        else:
            outcomes = in_order(self._try, sources.frames(), threads, 2 * threads)
        try:
            for outcome in outcomes:
                if isinstance(outcome, Result):
                    yield outcome
                elif on_error:
                    on_error(outcome)
                else:
                    raise outcome
        finally:
            outcomes.close()

    def close(self) -> None:
        self.network.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _try(self, frame: Frame) -> Result | DataError:
        try:
            return self._detect(frame, alone=False)
        except DataError as fault:
            return fault

    def _detect(self, frame: Frame, alone: bool) -> Result:
        picture = frame.picture
        if isinstance(picture, DataError):
            raise picture
        readable = io.BytesIO(picture) if isinstance(picture, bytes) else picture
        if self.tiling:
            found, placement = self._detect_in_tiles(readable, self.tiling, frame.origin)
        else:
            if isinstance(readable, np.ndarray):
                pixels, placement = letterbox(readable, self.spec.size_wh)
            else:
                pixels, placement = read_letterboxed(readable, self.spec.size_wh, self.full_decode)
            found = self._find(pixels, alone, frame.origin)
        found = placement.to_photo(found)
        # A box that lay wholly in the padding is clipped to nothing.
        found = found[(found.wh > 0).all(1)]
        return Result(
            **vars(found),
            **vars(frame.origin),
            size_wh=placement.photo_wh,
            pixels=picture if isinstance(picture, np.ndarray) else None,
        )

    def _find(self, pixels: np.ndarray, alone: bool, origin: Origin) -> Instances:
        outputs, limit = self.network(pixels, alone), self.spec.max_boxes
        if limit and (self.max_detections or limit + 1) > limit:
            counted = max(self.spec.confidence, self.network.spec.confidence)
            if (outputs["dets"][..., 4] >= counted).sum() >= limit:
                cause = (
                    f"reaches the model's built-in limit of {limit} boxes; deploy onnxruntime_raw"
                )
                raise DataError([f"{origin.source or 'the picture'}: {cause}"])
        return detect(outputs, self.spec, self.max_detections, self.per_class)

    def _detect_in_tiles(
        self, readable: Path | io.BytesIO | np.ndarray, tiling: Tiling, origin: Origin
    ) -> tuple[Instances, Placement]:
        if isinstance(readable, np.ndarray):
            photo_wh = (readable.shape[1], readable.shape[0])
            pixels = resize(readable, tiling.scaled(photo_wh))
        else:
            pixels, photo_wh = read_scaled(readable, tiling.scaled, self.full_decode)
        height, width = pixels.shape[:2]
        windows = tiling.windows((width, height), self.spec.size_wh)

        def detect_in(window: np.ndarray) -> Instances:
            tile, placement = cut(pixels, window, self.spec.size_wh)
            return placement.to_photo(self._find(tile, False, origin))

        threads = self.network.max_in_flight
        found = merge_tiles(
            list(in_order(detect_in, windows, threads, 2 * threads)), windows, self.per_class
        )
        scale_xy = (width / photo_wh[0], height / photo_wh[1])
        return found[: self.max_detections], Placement(photo_wh, scale_xy, (0, 0))


def _frame(picture: Picture) -> Frame:
    if isinstance(picture, str | Path):
        return Frame(Path(picture), Origin(str(picture)))
    is_pixels = isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.size
    if isinstance(picture, bytes) or (is_pixels and picture.shape[2:] == (3,)):
        return Frame(picture, Origin(None))
    given = (
        f"{picture.dtype} of shape {picture.shape}"
        if isinstance(picture, np.ndarray)
        else type(picture).__name__
    )
    raise TypeError(f"a picture is a path, a file's bytes, or H x W x 3 BGR of uint8; not {given}")
