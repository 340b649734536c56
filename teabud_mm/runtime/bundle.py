"""A bundle: a folder with a converted model and all that it takes to run it.

The layout is in docs/deploying.md.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal
from zipfile import BadZipFile

import msgspec
import numpy as np

from teabud_mm import __version__
from teabud_mm.config_files import STARTER, is_starter
from teabud_mm.errors import ConfigError, UserError
from teabud_mm.files import write_json
from teabud_mm.images.geometry import FILL

FORMAT_VERSION = 2
METADATA = "bundle.json"
REFERENCE = "reference.npz"
REPORT = "report.json"
MODEL_FILES = dict(onnxruntime="model.onnx", rknn="model.rknn")
FILES = (METADATA, *MODEL_FILES.values(), REFERENCE, REPORT)
PREPROCESSING = dict(resize="letterbox", shrink="area", pad="centred", pad_value=FILL)

Outputs = dict[str, np.ndarray]
Precision = Literal["float32", "float16", "int8"]
Size = Annotated[int, msgspec.Meta(gt=0)]
Mean = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
Std = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


@dataclass(frozen=True)
class ModelSpec:
    """What a network takes and gives.

    Attributes:
        outputs: ``raw`` is box logits and scores for each stride; ``end2end`` is dets and labels.
        mean, std: Of each input channel, on the scale 0 to 255. An RKNN model has them built in.
        confidence: The default threshold: where F1 was best on the val split.
        multi_label: In scoring, a cell may give a box for each class, and not only for its best.
        max_boxes: The limit that an ``end2end`` model has built in.
        tile_scale: For a model that trained on tiles, the factor by which photos are resized.
    """

    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    size_wh: tuple[Size, Size]
    strides: Annotated[tuple[Size, ...], msgspec.Meta(min_length=1)]
    outputs: Literal["raw", "end2end"]
    channel_order: Literal["RGB", "BGR"]
    mean: tuple[Mean, Mean, Mean]
    std: tuple[Std, Std, Std]
    confidence: float
    iou: float
    multi_label: bool
    max_boxes: Size | None = None
    tile_scale: float | None = None

    def __post_init__(self) -> None:
        for name in ("confidence", "iou"):
            if not 0 <= getattr(self, name) <= 1:
                raise ConfigError(f"{name} cannot be {getattr(self, name)}")

    @property
    def output_names(self) -> list[str]:
        """The names that the export gives to the outputs."""
        if self.outputs == "end2end":
            return ["dets", "labels"]
        return [f"{kind}_{stride}" for stride in self.strides for kind in ("boxes", "scores")]


@dataclass(frozen=True)
class Bundle:
    """A bundle's folder, and what its bundle.json says.

    Args:
        output_names: The outputs, in the order in which the model file returns them.
        target: The Rockchip chip, or None for ONNX Runtime.
        toolkit_version: The version of the RKNN toolkit or of ONNX Runtime that converted it.
    """

    folder: Path
    spec: ModelSpec
    output_names: list[str]
    backend: Literal["onnxruntime", "rknn"]
    precision: Precision
    target: str | None
    toolkit_version: str

    def __post_init__(self) -> None:
        if sorted(self.output_names) != sorted(self.spec.output_names):
            raise ValueError(f"output_names must be {self.spec.output_names}, in any order")

    @property
    def model_file(self) -> Path:
        return self.folder / MODEL_FILES[self.backend]

    def write(self, pixels: np.ndarray, outputs: Outputs) -> None:
        """Describe the model file that is in the folder, with its ``outputs`` for ``pixels``."""
        np.savez_compressed(self.folder / REFERENCE, pixels=pixels, **outputs)
        on_npu, fields = self.backend == "rknn", asdict(self)
        metadata = dict(
            format_version=FORMAT_VERSION,
            teabud_mm_version=__version__,
            sha256=_digest(self.model_file),
            input_layout="NHWC" if on_npu else "NCHW",
            input_type="uint8" if on_npu else "float32",
            preprocessing=PREPROCESSING,
            **fields.pop("spec"),
        )
        del fields["folder"]
        write_json(self.folder / METADATA, metadata | fields)

    def reference(self) -> tuple[np.ndarray, Outputs]:
        """Return a letterboxed BGR input, and the outputs that the converter saw for it."""
        try:
            with np.load(self.folder / REFERENCE) as arrays:
                return arrays["pixels"], {
                    name: arrays[
                        name if name in arrays else f"arr_{index}"
                    ]  # Format 1 counted them.
                    for index, name in enumerate(self.output_names)
                }
        except (ValueError, KeyError, EOFError, BadZipFile) as error:
            raise UserError(f"{self.folder / REFERENCE} is damaged: {error}") from error


def read_bundle(path: str | Path) -> Bundle:
    """Open a bundle by its folder, or by a file in it."""
    path = STARTER if is_starter(path) else Path(path)
    folder = path.parent if path.name in (METADATA, *MODEL_FILES.values()) else path
    file = folder / METADATA
    if not file.is_file():
        raise UserError(f"{path} is not a bundle: there is no {file}. `teabud deploy` makes one")
    try:
        metadata = json.loads(file.read_bytes())
        version = metadata["format_version"]
        if version > FORMAT_VERSION:
            raise UserError(f"{folder} has format version {version}; upgrade teabud_mm to read it")
        if version == 1:
            metadata["output_names"] = msgspec.convert(metadata, ModelSpec).output_names
        bundle = msgspec.convert(metadata | dict(folder=folder, spec=metadata), Bundle)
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
