"""A bundle: a folder with a converted model and all that it takes to run it.

The layout is in docs/deploying.md.
"""

import hashlib
import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from teabud_mm import __version__
from teabud_mm.errors import UserError
from teabud_mm.images import FILL

FORMAT_VERSION = 1
METADATA = "bundle.json"
REFERENCE = "reference.npz"
REPORT = "report.json"
MODEL_FILES = dict(onnxruntime="model.onnx", rknn="model.rknn")
PREPROCESSING = dict(resize="letterbox", shrink="area", pad="centred", pad_value=FILL)


@dataclass(frozen=True)
class ModelSpec:
    """What a network takes and gives.

    Attributes:
        outputs: ``raw`` is box logits and scores for each stride; ``end2end`` is dets and labels.
        mean, std: Of each input channel, on the scale 0 to 255. An RKNN model has them built in.
        confidence: The default threshold: where F1 was best on the val split.
        multi_label: A cell may give a box for each class, and not only for its best.
    """

    classes: tuple[str, ...]
    size_wh: tuple[int, int]
    strides: tuple[int, ...]
    outputs: str
    channel_order: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    confidence: float
    iou: float
    multi_label: bool

    def __post_init__(self) -> None:
        sound = dict(
            classes=_holds(self.classes, str),
            size_wh=_holds(self.size_wh, int, 2) and min(self.size_wh) > 0,
            strides=_holds(self.strides, int) and min(self.strides) > 0,
            outputs=self.outputs in ("raw", "end2end"),
            channel_order=self.channel_order in ("RGB", "BGR"),
            mean=_holds(self.mean, int | float, 3) and all(map(math.isfinite, self.mean)),
            std=_holds(self.std, int | float, 3) and all(0 < x < math.inf for x in self.std),
            confidence=isinstance(self.confidence, int | float) and 0 <= self.confidence <= 1,
            iou=isinstance(self.iou, int | float) and 0 <= self.iou <= 1,
            multi_label=isinstance(self.multi_label, bool),
        )
        for name, is_sound in sound.items():
            if not is_sound:
                raise ValueError(f"{name} cannot be {getattr(self, name)!r}")


@dataclass(frozen=True)
class Bundle:
    """``target`` is the Rockchip chip, and ``toolkit_version`` that of the converter."""

    folder: Path
    spec: ModelSpec
    backend: str
    precision: str
    target: str | None
    toolkit_version: str

    def __post_init__(self) -> None:
        if self.backend not in MODEL_FILES or self.precision not in ("float32", "float16", "int8"):
            raise ValueError(f"there is no back end {self.backend!r} of {self.precision!r}")

    @property
    def model_file(self) -> Path:
        return self.folder / MODEL_FILES[self.backend]

    def write(self, pixels: np.ndarray, outputs: list[np.ndarray]) -> None:
        """Describe the model file that is in the folder, with its ``outputs`` for ``pixels``."""
        np.savez_compressed(self.folder / REFERENCE, *outputs, pixels=pixels)
        on_npu = self.backend == "rknn"
        metadata = dict(
            format_version=FORMAT_VERSION,
            teabud_mm_version=__version__,
            backend=self.backend,
            precision=self.precision,
            target=self.target,
            toolkit_version=self.toolkit_version,
            sha256=_digest(self.model_file),
            input_layout="NHWC" if on_npu else "NCHW",
            input_type="uint8" if on_npu else "float32",
            preprocessing=PREPROCESSING,
            **asdict(self.spec),
        )
        (self.folder / METADATA).write_text(json.dumps(metadata, indent=2) + "\n")

    def reference(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """A letterboxed BGR input, and the outputs that the converter saw for it."""
        try:
            with np.load(self.folder / REFERENCE) as arrays:
                return arrays["pixels"], [arrays[f"arr_{i}"] for i in range(len(arrays) - 1)]
        except (ValueError, KeyError, EOFError, BadZipFile) as error:
            raise UserError(f"{self.folder / REFERENCE} is damaged: {error}") from error


def read_bundle(path: str | Path) -> Bundle:
    """Open a bundle by its folder, or by a file in it."""
    path = Path(path)
    folder = path.parent if path.name in (METADATA, *MODEL_FILES.values()) else path
    file = folder / METADATA
    if not file.is_file():
        raise UserError(f"{path} is not a bundle: there is no {file}. `teabud deploy` makes one")
    try:
        metadata = json.loads(file.read_bytes())
        if metadata["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{folder} has format version {metadata['format_version']}; "
                "upgrade teabud_mm to read it"
            )
        spec = ModelSpec(**{name: _frozen(metadata[name]) for name in ModelSpec.__annotations__})
        described = ("backend", "precision", "target", "toolkit_version")
        bundle = Bundle(folder, spec, *(metadata[name] for name in described))
        intact = _digest(bundle.model_file) == metadata["sha256"]
    except KeyError as error:
        raise UserError(f"{file} is damaged: {error} is missing") from error
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is damaged: {error}") from error
    if not intact:
        raise UserError(f"{bundle.model_file} is not the file that {METADATA} describes; copy both")
    return bundle


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _holds(values: object, kind: Any, count: int | None = None) -> bool:
    return (
        isinstance(values, tuple)
        and (len(values) == count if count else len(values) > 0)
        and all(isinstance(value, kind) for value in values)
    )
