"""MMEngine's Runner, with a resolved config, safe checkpoints and a report at the end."""

import copy
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from zlib import crc32

import torch
from mmengine import Config
from mmengine.dist import barrier, is_distributed, master_only
from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, Runner
from torch import nn

from teabud_mm import __version__
from teabud_mm.annotations import LabelledSet
from teabud_mm.annotations.screening import LEFT_OUT, screen_split
from teabud_mm.cache_folder import CACHE_VARIABLE, cache_folder
from teabud_mm.checkpoints.as_trained import leaked_photos, read_scoring_data
from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint, write_checkpoint
from teabud_mm.checkpoints.migrations import upgrade_run_config
from teabud_mm.checkpoints.weights import StartingWeights, load_whole, read_weights, start_from
from teabud_mm.config.building import config_errors
from teabud_mm.config.loading import config_text
from teabud_mm.config.resolving import LOADERS, read_config_data, resolve
from teabud_mm.config.values import differences, get_key, plain
from teabud_mm.engine import work_dir
from teabud_mm.engine.ancestry import find_ancestors, seen_by, survey_photos
from teabud_mm.engine.capture import capture_step
from teabud_mm.engine.distributed import share_batch_norms_on_cpu
from teabud_mm.engine.optim_wrapper import DivergedError
from teabud_mm.engine.scoring import detection_metric, score_checkpoint
from teabud_mm.errors import UserError
from teabud_mm.evaluation.report import REPORT_FILES
from teabud_mm.files import write_atomically
from teabud_mm.registry import RUNNERS
from teabud_mm.runtime import Tiling

# A resumed run must agree with its checkpoint on these.
RUN_KEYS = (
    "model.backbone",
    "model.neck",
    "model.bbox_head",
    "model.train_cfg",
    "optim_wrapper.optimizer",
    "default_hooks.param_scheduler",
    "custom_hooks",
    "train_dataloader.dataset.pipeline",
    "train_dataloader.dataset.metainfo",
    "train_dataloader.batch_size",
    "imgsz",
)


@RUNNERS.register_module()
class TeabudRunner(Runner):
    """Trains and scores one of our configs. MM's own train.py and test.py build it too.

    Example:
        >>> cfg = load_config("teabud_edge", data="photos")
        >>> cfg.work_dir = "run"
        >>> TeabudRunner.from_cfg(cfg).train()
    """

    labelled: LabelledSet
    start: StartingWeights | None  # What ``load_from`` holds.
    ancestors: list[Checkpoint]
    leaked: set[Path]  # The photos of the scored split that show pixels that are trained on.
    keeps_best = False  # Whether a resumed run can still compare with its best.pth.
    optim_wrapper: Any
    _has_loaded: bool

    @classmethod
    def from_cfg(cls, cfg: Config, checkpoint: Checkpoint | None = None) -> "TeabudRunner":
        """``checkpoint`` is the one in ``load_from``, if the caller has read it already."""
        cfg = copy.deepcopy(cfg)
        upgrade_run_config(cfg)
        last = Path(cfg.work_dir, work_dir.LAST)
        if cfg.get("resume") and not cfg.load_from and last.exists():
            cfg.load_from = str(last)
        start: StartingWeights | None
        if checkpoint:
            start = StartingWeights(checkpoint.path, checkpoint.state_dict, checkpoint)
        else:
            start = read_weights(Path(cfg.load_from)) if cfg.load_from else None
        ancestors = find_ancestors(cfg, start)
        if cfg.get("train_dataloader"):
            splits = [cfg[name].dataset.split for name in LOADERS[:2] if cfg.get(name)]
            labelled = read_config_data(cfg, splits, seen=seen_by(ancestors))
        else:
            labelled = read_scoring_data(cfg, _own(start), [cfg.test_dataloader.dataset.split])
        cfg = resolve(cfg, labelled)
        labelled.refuse_output(Path(cfg.work_dir), "pass another --work-dir")
        labelled.refuse_output(cache_folder(), f"set {CACHE_VARIABLE}")
        # MMEngine shares one logger among runs of the same name and second.
        folder = Path(cfg.work_dir).absolute()
        cfg.setdefault("experiment_name", f"{folder.name}_{crc32(bytes(folder)):08x}")
        # MMEngine prints the config several times, and formatting it takes most of a second.
        with config_errors():
            runner = super().from_cfg(Config(cfg.to_dict(), format_python_code=False))
        runner.labelled, runner.start, runner.ancestors = labelled, start, ancestors
        runner.folder, runner.leaked = work_dir.run_folder(cfg.work_dir), set()
        if cfg.get("train_dataloader"):
            runner._train_dataloader = runner.loader_config("train")
        runner.logger.info(f"Data: {cfg.data}; classes: {list(labelled.classes)}")
        for note in labelled.notes:
            runner.logger.info(note)
        return runner

    @property
    def detector(self) -> nn.Module:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def train(self) -> nn.Module:
        """Train, then score the best checkpoint on the val split."""
        resumed = _own(self.start) if self._resume and self.start else None
        self._in_place = resumed is not None and resumed.path.parent.samefile(self.work_dir)
        with self.folder if self.rank == 0 else nullcontext():
            if self.rank == 0 and not self._in_place:
                self.folder.check(work_dir.RUN_FILES)
            self._screen_val()
            with config_errors():
                self._train_loop = self.train_loop
                self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
            if self.cfg.get("capture"):
                capture_step(self.detector, self.cfg.capture)
            try:
                model = super().train()
            except torch.cuda.OutOfMemoryError as error:
                raise UserError("the GPU ran out of memory; lower --batch or --imgsz") from error
            barrier()
            if self.val_loop is not None:
                best = Path(self.work_dir, work_dir.BEST)
                score_checkpoint(
                    self, read_checkpoint(best) if best.exists() else _own(self.start), "val"
                )
        return model

    def val(self) -> dict:
        return self.test(stage="val")

    def test(
        self, confidence: float | None = None, tiling: Tiling | None = None, stage: str = "test"
    ) -> dict:
        """Score the checkpoint in ``load_from`` on the photos that it has not trained on."""
        checkpoint, split = _own(self.start), self.cfg[f"{stage}_dataloader"].dataset.split
        if self.cfg.get("train_dataloader"):  # MM's test.py passes a config that could also train.
            self.labelled = read_scoring_data(self.cfg, checkpoint, [split])
        if split != "train":
            self._screen(split, leaked_photos(self.cfg, checkpoint, self.labelled.splits[split]))
        with self.folder if self.rank == 0 else nullcontext():
            load_whole(self.detector, checkpoint)  # A wrong model must not move earlier scores.
            if self.rank == 0:
                self.folder.claim([work_dir.TEST_CONFIG, *REPORT_FILES])
                write_atomically(self.folder.path / work_dir.TEST_CONFIG, config_text(self.cfg))
            return score_checkpoint(self, checkpoint, stage, confidence, tiling)

    def loader_config(self, stage: str, split: str | None = None) -> dict:
        """Return the config of a stage's loader, with the data that is read already."""
        loader = copy.deepcopy(self.cfg[f"{stage}_dataloader"])
        loader.dataset.update(data=self.labelled, split=split or loader.dataset.split)
        return loader

    def run_test_loop(self, loop: BaseLoop) -> dict:
        self._test_loop, self._has_loaded = loop, True
        return super().test()

    def load_or_resume(self) -> None:
        """Load what training starts from. Only when that has worked is the folder touched."""
        if self._has_loaded:
            return
        if self.start and self._resume:
            self._resume_from(_own(self.start))
        elif self.start:
            self.logger.info(start_from(self.detector, self.start))
        self._has_loaded = True
        barrier()
        if self.rank == 0:
            # Whoever trains from this file again must not resume by accident.
            config = config_text(
                self.cfg, resume=False, load_from=None if self._resume else self._load_from
            )
            if self._in_place:
                archive = work_dir.continue_run(self.folder, config, self.keeps_best)
            else:
                archive = work_dir.begin_run(self.folder, config)
            if archive:
                self.logger.info(f"Moved the earlier results in this folder to {archive}")
        barrier()

    def _screen_val(self) -> None:
        train = self.labelled.splits[self.cfg.train_dataloader.dataset.split]
        split = self.cfg.val_dataloader.dataset.split if self.cfg.get("val_dataloader") else ""
        val = self.labelled.splits.get(split, [])
        self._seen, leaked = survey_photos(self.cfg, train, val, self.ancestors)
        if val:
            self._screen(split, leaked, chooses_epoch=True)
            self._val_dataloader = self.loader_config("val")
        self._val_digest = self.labelled.digest([split] if val else [])

    def _screen(self, split: str, leaked: set[Path], chooses_epoch: bool = False) -> None:
        self.labelled, finding = screen_split(
            self.labelled, split, leaked, self.cfg.allow_leaks, chooses_epoch
        )
        self.leaked = leaked
        self.logger.log(logging.WARNING if leaked else logging.INFO, finding)

    def _resume_from(self, checkpoint: Checkpoint) -> None:
        path, state = checkpoint.path, checkpoint.training
        if not state:
            raise UserError(f"{path} has no optimizer state; resume from {work_dir.LAST}")
        try:
            changed = list(differences(state["run"], self._describe_run()))
            if changed:
                raise UserError(
                    f"cannot resume {path} with other settings: {'; '.join(changed[:5])}. "
                    "Repeat the first command's options, or start from it with --weights"
                )
            self.detector.load_state_dict(state["weights"])
            self.optim_wrapper.load_state_dict(state["optim_wrapper"])
            # A score on other photos is no yardstick. Format 1 did not record which they were.
            digest = state["val_digest"]
            self.keeps_best = (
                digest == self._val_digest if digest else LEFT_OUT not in self.labelled.splits
            )
            self.call_hook("after_load_checkpoint", checkpoint=checkpoint.to_dict())
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise UserError(f"the training state in {path} is damaged: {error}") from error
        self.train_loop._epoch = checkpoint.meta.epoch
        self.train_loop._iter = self.epoch * len(self.train_dataloader)
        self.logger.info(f"Resuming {path} after epoch {self.epoch}")

    @master_only
    def save_checkpoint(
        self, out_dir: str, filename: str, save_optimizer: bool = True, **stock: Any
    ) -> None:
        weights = dict(self.detector.state_dict())
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise DivergedError("a weight")
        # MMEngine's CheckpointHook calls before the epoch is counted, and says so.
        epoch = stock.get("meta", {}).get("epoch", self.epoch)
        checkpoint = Checkpoint.of(self.cfg, self.labelled.classes, weights, epoch, self._seen)
        checkpoint.meta.settings.seed = int(self.seed)
        if self.val_loop and (report := detection_metric(self.val_loop.evaluator).report):
            checkpoint.meta.confidence = report.coco.confidence
        if save_optimizer:
            checkpoint.training = dict(
                run=self._describe_run(),
                val_digest=self._val_digest,
                weights=weights,
                optim_wrapper=self.optim_wrapper.state_dict(),
            )
        content = checkpoint.to_dict()
        self.call_hook("before_save_checkpoint", checkpoint=content)
        if filename not in work_dir.RUN_FILES and Path(out_dir).samefile(self.work_dir):
            self.folder.claim([filename])
        write_checkpoint(content, Path(out_dir, filename))

    def setup_env(self, env_cfg: dict) -> None:
        if self.launcher == "pytorch" and not torch.cuda.is_available() and not is_distributed():
            torch.distributed.init_process_group("gloo")
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if layout := getattr(model.data_preprocessor, "layout", None):
            model.to(memory_format=layout)
        if self.distributed and not torch.cuda.is_available():
            share_batch_norms_on_cpu(model)
            model_wrapper_cfg = model_wrapper_cfg or dict(device_ids=None, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = dict(hooks or {})
        interval = (hooks.get("logger") or {}).get("interval", 10)
        hooks.setdefault("runtime_info", dict(type="teabud_mm.DeferredInfoHook", interval=interval))
        super().register_default_hooks(hooks)

    def build_visualizer(self, visualizer: dict) -> Any:
        # Under a name already in use, MMEngine would hand back an earlier run's, with its folder.
        return super().build_visualizer(dict(visualizer, name=self.experiment_name))

    def dump_config(self) -> None:
        """``train`` and ``test`` write it, once an earlier run's is safe."""

    def get_hooks_info(self) -> str:
        return ", ".join(type(hook).__name__ for hook in self.hooks)

    def _log_env(self, env_cfg: dict) -> None:
        """One line instead of MMEngine's several hundred; config.py has the rest."""
        device = torch.cuda.get_device_name() if torch.cuda.is_available() else "no CUDA device"
        self.logger.info(
            f"teabud_mm {__version__}, torch {torch.__version__}, {device}, "
            f"{self.world_size} process(es), seed {self.seed}"
        )

    def _describe_run(self) -> dict:
        return plain({key: get_key(self.cfg, key) for key in RUN_KEYS} | dict(seed=int(self.seed)))


def _own(start: StartingWeights | None) -> Checkpoint:
    if not start or not start.checkpoint:
        raise UserError(f"{start.path if start else 'load_from'} is not a teabud_mm checkpoint")
    return start.checkpoint
