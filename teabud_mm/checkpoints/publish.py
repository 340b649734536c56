"""A checkpoint to give away: half the size, and without any path of its author's machine."""

from pathlib import Path

from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint, write_checkpoint
from teabud_mm.checkpoints.saved_model import INITIALISERS
from teabud_mm.config.values import without_keys
from teabud_mm.errors import UserError
from teabud_mm.files import refuse_existing


def publish(source: Path, target: Path, classes: list[str] | None = None) -> None:
    """Write ``source`` in float16, without its training state and its data's path."""
    refuse_existing(target)
    checkpoint = read_checkpoint(source)
    meta, own_classes = checkpoint.meta, checkpoint.classes
    if classes and not len(classes) == len(set(classes)) == len(own_classes):
        raise UserError(f"--classes needs one distinct name for each of {list(own_classes)}")
    weights = {}
    for name, tensor in checkpoint.state_dict.items():
        weights[name] = tensor.half() if tensor.is_floating_point() else tensor
        if not weights[name].isfinite().all():
            raise UserError(f"{name} in {source} is beyond float16's range")
    meta.dataset_meta.classes = tuple(classes or own_classes)
    meta.settings.data = f"the data of {target.name}"
    meta.model = without_keys(meta.model, INITIALISERS)
    write_checkpoint(Checkpoint(meta, weights).to_dict(), target)
