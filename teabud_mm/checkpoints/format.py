"""Checkpoints hold tensors and plain data, and nothing in them is ever executed.

The layout is in docs/training.md.
"""

import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any
from zipfile import ZipFile

import msgspec
import torch
from mmengine import Config
from mmengine.utils import apply_to
from torch import Tensor

from teabud_mm import __version__
from teabud_mm.annotations.leaks.photo_hash import HASH_BYTES
from teabud_mm.annotations.leaks.seen import SeenPhotos
from teabud_mm.checkpoints.migrations import upgrade_checkpoint
from teabud_mm.config.loading import settings_of
from teabud_mm.config.values import plain
from teabud_mm.config_files import find_checkpoint
from teabud_mm.errors import UserError
from teabud_mm.evaluation.results import DEFAULT_CONFIDENCE
from teabud_mm.files import write_atomically

FORMAT_VERSION = 2


class Settings(msgspec.Struct):
    """What the run was started with. Later commands take these values as their defaults."""

    data: str
    single_class: bool
    recipe: str
    imgsz: int
    epochs: int
    batch: int
    seed: int
    allow_leaks: bool = False
    encoding: str | None = None
    unlabelled: str | None = None
    tile_scale: float | None = None


class DatasetMeta(msgspec.Struct):
    """MM's own tools look for the class names here."""

    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]


class Metadata(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    teabud_mm_version: str = __version__
    dataset_meta: DatasetMeta
    model: dict
    settings: Settings
    epoch: int
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    # The scale at which photos are to be tiled, if it trained on tiles that `teabud split` cut.
    split_tile_scale: float | None = None
    trained_on: Tensor  # N, 32 of uint8: the hashes of the photos
    trained_files: list[int]  # The file keys that it has from ancestors of format 1

    def __post_init__(self) -> None:
        if self.trained_on.shape[1:] != (HASH_BYTES,) or self.trained_on.dtype != torch.uint8:
            raise ValueError(f"trained_on must hold {HASH_BYTES} bytes for each photo")


class Checkpoint(msgspec.Struct):
    """A trained model, and what it was trained with.

    Args:
        meta: The description of the model and its run.
        state_dict: The averaged weights.
        training: What resuming needs. Only last.pth has it.
        hooks: What stock hooks have added to the file, such as ``ema_state_dict``.
        path: The file that it was read from, for messages.

    Example:
        >>> checkpoint = read_checkpoint("best.pth")
        >>> checkpoint.classes, checkpoint.meta.settings.imgsz
        (('bud',), 640)
    """

    meta: Metadata
    state_dict: dict[str, Tensor]
    training: dict | None = None
    hooks: dict = {}
    path: Path = Path()

    @classmethod
    def of(
        cls, cfg: Config, classes: Sequence[str], weights: dict, epoch: int, seen: SeenPhotos
    ) -> "Checkpoint":
        """Describe ``weights`` by their config, and by the photos that they have ``seen``."""
        described = Metadata(
            dataset_meta=DatasetMeta(tuple(classes)),
            model=plain(cfg.model),
            settings=Settings(**settings_of(cfg)),
            epoch=epoch,
            trained_on=torch.tensor(seen.hashes),
            trained_files=sorted(seen.file_keys),
        )
        return cls(described, dict(weights))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.meta.dataset_meta.classes

    @property
    def tile_scale(self) -> float | None:
        """The factor by which to resize a photo before tiling it, if the model trained on tiles."""
        return self.meta.settings.tile_scale or self.meta.split_tile_scale

    @property
    def seen(self) -> SeenPhotos:
        return SeenPhotos(self.meta.trained_on.numpy(), frozenset(self.meta.trained_files))

    @property
    def confidence(self) -> float:
        """The threshold at which the model predicts."""
        return self.meta.confidence or DEFAULT_CONFIDENCE

    def to_dict(self) -> dict:
        """Return the file's content, which is also what MM's hooks take."""
        training = dict(training=self.training) if self.training else {}
        return dict(meta=_as_dict(self.meta), state_dict=self.state_dict, **training, **self.hooks)


def write_checkpoint(content: dict, path: Path) -> None:
    buffer = io.BytesIO()
    torch.save(apply_to(content, torch.is_tensor, Tensor.cpu), buffer)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getbuffer())


def read_checkpoint(path: str | Path) -> Checkpoint:
    file = find_checkpoint(path)
    return as_checkpoint(load_file(file, weights_only=True), file)


def as_checkpoint(content: Any, path: Path) -> Checkpoint:
    """Check what was loaded from ``path``."""
    try:
        version = content["meta"]["format_version"]
        if version > FORMAT_VERSION:
            raise UserError(f"{path} has format version {version}; upgrade teabud_mm to read it")
        if version == 1:
            upgrade_checkpoint(content)
        hooks = {key: content[key] for key in content if key.endswith("_state_dict")}
        return msgspec.convert(content | dict(hooks=hooks, path=path), Checkpoint)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is not a teabud_mm checkpoint: {error}") from error


def load_file(path: Path, **options: Any) -> Any:
    """Call ``torch.load`` with these options, on torch's zip format only.

    Torch hands its tar format and TorchScript to other loaders, which ignore the options.
    """
    if not path.is_file():
        raise UserError(f"there is no checkpoint at {path}")
    with path.open("rb") as file:
        try:
            is_zip = file.read(4) == b"PK\x03\x04"
            with ZipFile(file) as members:
                if not is_zip or any(name.endswith("constants.pkl") for name in members.namelist()):
                    raise pickle.UnpicklingError
            file.seek(0)
            return torch.load(file, map_location="cpu", **options)
        except pickle.UnpicklingError as error:
            raise UserError(
                f"{path} is not a teabud_mm checkpoint: it holds more than tensors and plain data, "
                "and loading that could run code. For Ultralytics' files there is import-weights"
            ) from error
        except Exception as error:  # A damaged file can fail anywhere in the zip or pickle readers.
            raise UserError(f"{path} is damaged, or is not a checkpoint") from error


def _as_dict(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        return {name: _as_dict(x) for name, x in msgspec.structs.asdict(value).items()}
    return value
