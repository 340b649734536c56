"""The state that a run needs to go on exactly where it stopped."""

from contextlib import suppress
from typing import TYPE_CHECKING

from teabud_mm.annotations.screening import LEFT_OUT
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.config.values import differences, get_key, plain
from teabud_mm.engine.work_dir import LAST
from teabud_mm.errors import UserError

if TYPE_CHECKING:
    from teabud_mm.engine.runner import TeabudRunner

# A resumed run must agree with its checkpoint on these, where its config has them.
RUN_KEYS = (
    *(f"model.{part}" for part in ("backbone", "neck", "bbox_head", "train_cfg")),
    *(f"optim_wrapper.{part}" for part in ("optimizer", "paramwise_cfg", "accumulative_counts")),
    *(f"train_dataloader.dataset.{part}" for part in ("pipeline", "metainfo", "dataset.pipeline")),
    "default_hooks.param_scheduler",
    "param_scheduler",
    "custom_hooks",
    "train_dataloader.batch_size",
    "imgsz",
    "tile_scale",
)


def training_state(runner: "TeabudRunner", weights: dict) -> dict:
    return dict(
        run=_describe(runner),
        val_digest=runner.val_digest,
        weights=weights,
        optim_wrapper=runner.optim_wrapper.state_dict(),
    )


def restore(runner: "TeabudRunner", checkpoint: Checkpoint) -> bool:
    """Load the training state, and say whether the best score so far can still be compared."""
    path, state = checkpoint.path, checkpoint.training
    if not state:
        raise UserError(f"{path} has no optimizer state; resume from {LAST}")
    try:
        if changed := list(differences(state["run"], _describe(runner))):
            raise UserError(
                f"cannot resume {path} with other settings: {'; '.join(changed[:5])}. "
                "Repeat the first command's options, or start from it with --weights"
            )
        runner.detector.load_state_dict(state["weights"])
        runner.optim_wrapper.load_state_dict(state["optim_wrapper"])
        runner.call_hook("after_load_checkpoint", checkpoint=checkpoint.to_dict())
        digest = state["val_digest"]
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise UserError(f"the training state in {path} is damaged: {error}") from error
    runner.train_loop._epoch = checkpoint.meta.epoch
    runner.train_loop._iter = runner.epoch * len(runner.train_dataloader)
    runner.logger.info(f"Resuming {path} after epoch {runner.epoch}")
    # Format 1 did not record its val photos, but it did score those that leak.
    return digest == runner.val_digest if digest else LEFT_OUT not in runner.labelled.splits


def _describe(runner: "TeabudRunner") -> dict:
    values = dict(seed=int(runner.seed))
    for key in RUN_KEYS:
        with suppress(KeyError):
            values[key] = get_key(runner.cfg, key)
    return plain(values)
