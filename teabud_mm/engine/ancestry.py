"""What a training run has seen: its own train split, and all that its starting weights saw."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path

from mmengine import Config

from teabud_mm.annotations import LabelledImage
from teabud_mm.annotations.leaks.fingerprint import WORK_SIDE
from teabud_mm.annotations.leaks.photo_hash import PixelLoader
from teabud_mm.annotations.leaks.seen import SeenPhotos, find_leaked
from teabud_mm.checkpoints.as_trained import photos_at_hand
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.checkpoints.saved_model import INITIALISERS
from teabud_mm.checkpoints.weights import StartingWeights, read_weights
from teabud_mm.config.values import nested_dicts, plain, without_keys
from teabud_mm.datasets.cache import ImageCache
from teabud_mm.errors import UserError
from teabud_mm.images.decoding import decode


def find_ancestors(cfg: Config, start: StartingWeights | None) -> list[Checkpoint]:
    """Return our checkpoints among ``start`` and the files that the model's ``init_cfg`` name."""
    starts = [start] if start else []
    for part in nested_dicts(cfg.model):
        if part.get("type") == "Pretrained" and Path(part["checkpoint"]).is_file():
            with suppress(UserError):  # MMEngine reads kinds of file that we do not.
                starts.append(read_weights(Path(part["checkpoint"])))
    return [own.checkpoint for own in starts if own.checkpoint]


def is_same_model(cfg: Config, start: StartingWeights | None) -> bool:
    """Say whether the run starts from a trained checkpoint with the config's backbone."""
    if not start or not start.checkpoint or not start.checkpoint.seen:
        return False
    ours, theirs = (
        without_keys(x.get("backbone"), INITIALISERS)
        for x in (plain(cfg.model), start.checkpoint.meta.model)
    )
    return ours == theirs


def seen_by(ancestors: Sequence[Checkpoint]) -> SeenPhotos:
    return reduce(SeenPhotos.__or__, (checkpoint.seen for checkpoint in ancestors), SeenPhotos())


def survey_photos(
    cfg: Config,
    train: list[LabelledImage],
    val: list[LabelledImage],
    ancestors: Sequence[Checkpoint],
) -> tuple[SeenPhotos, set[Path]]:
    """Return all that the run will have seen, and the val photos that show some of it."""
    load = (
        _cached_pixels([*train, *val], cfg.imgsz)
        if cfg.imgsz >= WORK_SIDE and not cfg.tile_scale
        else None
    )
    paths = [image.path for image in train]
    seen = SeenPhotos.of(paths, load) | seen_by(ancestors)
    trained = set(paths).union(*(photos_at_hand(x, cfg) for x in ancestors))
    return seen, find_leaked([image.path for image in val], seen, trained, load)


def _cached_pixels(images: list[LabelledImage], imgsz: int) -> PixelLoader:
    """Training fills the image cache anyway, so the search need not decode large photos again."""
    cache = ImageCache(imgsz)
    entries = {
        x.path: (entry, str(x.path), x.size_wh)
        for x, entry in zip(images, cache.fill(images), strict=True)
    }
    return lambda path: cache.read(*entries[path]) if path in entries else decode(path, WORK_SIDE)
