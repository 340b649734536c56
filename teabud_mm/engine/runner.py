"""MMEngine's Runner, with a resolved config, safe checkpoints and a report at the end."""

import copy
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import numpy as np
import torch
from mmengine import Config
from mmengine.dist import barrier, is_distributed, master_only
from mmengine.model import BaseModule, is_model_wrapper
from mmengine.runner import BaseLoop, Runner
from torch import nn

from teabud_mm import __version__
from teabud_mm.annotations import LabelledSet
from teabud_mm.annotations.screening import screen_split
from teabud_mm.checkpoints.as_trained import leaked_photos, read_scoring_data
from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint, write_checkpoint
from teabud_mm.checkpoints.weights import fitting_weights, load_whole, start_from
from teabud_mm.config.building import config_errors
from teabud_mm.config.conventions import dataset_configs
from teabud_mm.config.loading import config_text
from teabud_mm.devices import current_device, device_name, prepare_determinism, stop_if_card_unused
from teabud_mm.engine import work_dir
from teabud_mm.engine.ancestry import survey_photos
from teabud_mm.engine.capture import capture_step
from teabud_mm.engine.console import quieten
from teabud_mm.engine.distributed import share_batch_norms_on_cpu
from teabud_mm.engine.optim_wrapper import DivergedError, RecipeOptimWrapper, build_wrapper
from teabud_mm.engine.preparation import TRAINING, Prepared, own_checkpoint, prepare
from teabud_mm.engine.resuming import restore, training_state
from teabud_mm.engine.scoring import ScoringOptions, detection_metric, score_checkpoint
from teabud_mm.errors import UserError
from teabud_mm.evaluation.report import REPORT_FILES
from teabud_mm.files import write_atomically
from teabud_mm.registry import RUNNERS
from teabud_mm.runtime.tiles import SCALES

CONSTRUCTOR = "teabud_mm.RecipeOptimConstructor"


@RUNNERS.register_module()
class TeabudRunner(Runner):
    """Trains and scores one of our configs. MM's own train.py and test.py build it too.

    Example:
        >>> cfg = load_config("teabud_edge", data="photos")
        >>> cfg.work_dir = "run"
        >>> TeabudRunner.from_cfg(cfg).train()
    """

    prepared: Prepared
    labelled: LabelledSet
    leaked: set[Path]  # The photos of the scored split that show pixels that are trained on.
    optim_wrapper: Any
    _has_loaded: bool

    @classmethod
    def from_cfg(cls, cfg: Config, checkpoint: Checkpoint | None = None) -> "TeabudRunner":
        """``checkpoint`` is the one in ``load_from``, if the caller has read it already."""
        prepared = prepare(cfg, checkpoint)
        cfg, folder = prepared.cfg, Path(prepared.cfg.work_dir).absolute()
        # MMEngine shares one logger among runs of the same name and second.
        cfg.setdefault("experiment_name", f"{folder.name}_{crc32(bytes(folder)):08x}")
        # MMEngine prints the config several times, and formatting it takes most of a second.
        with config_errors():
            runner = super().from_cfg(Config(cfg.to_dict(), format_python_code=False))
        runner.prepared, runner.labelled, runner.leaked = prepared, prepared.labelled, set()
        runner.folder = work_dir.run_folder(cfg.work_dir)
        if cfg.get("train_dataloader"):
            runner._train_dataloader = loader = copy.deepcopy(runner.cfg.train_dataloader)
            for dataset, data in zip(
                dataset_configs(loader.dataset), prepared.members, strict=True
            ):
                dataset.data = data
        data_line = f"Data: {cfg.data}; classes: {list(runner.labelled.classes)}"
        for line in (*prepared.choices, data_line, *runner.labelled.notes):
            runner.logger.info(line)
        return runner

    @property
    def detector(self) -> nn.Module:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def train(self) -> nn.Module:
        """Train, then score the best checkpoint on the val split."""
        stop_if_card_unused()
        start = self.prepared.start
        self._in_place = bool(self._resume and start and start.path.parent.samefile(self.work_dir))
        with self.folder if self.rank == 0 else nullcontext():
            if self.rank == 0 and not self._in_place:
                self.folder.check(work_dir.RUN_FILES)
            if self.deterministic:
                prepare_determinism(self.detector, current_device())
            self._screen_val()
            with config_errors():
                self._train_loop = self.train_loop
                self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
                if self.val_loop:
                    detection_metric(self.val_loop.evaluator)
            if self.cfg.get("capture"):
                capture_step(self.detector, self.cfg.capture)
            try:
                model = super().train()
            except torch.cuda.OutOfMemoryError as error:
                raise UserError("the GPU ran out of memory; lower --batch or --imgsz") from error
            barrier()
            if self.val_loop:
                best = Path(self.work_dir, work_dir.BEST)
                checkpoint = read_checkpoint(best) if best.exists() else own_checkpoint(start)
                score_checkpoint(self, checkpoint, "val", ScoringOptions(timed=False))
        return model

    def val(self) -> dict:
        return self.test(stage="val")

    def test(self, options: ScoringOptions | None = None, stage: str = "test") -> dict:
        """Score the checkpoint in ``load_from`` on the photos that it has not trained on."""
        checkpoint, split = (
            own_checkpoint(self.prepared.start),
            self.cfg[f"{stage}_dataloader"].dataset.split,
        )
        if self.cfg.get("train_dataloader"):  # MM's test.py passes a config that could also train.
            self.labelled = read_scoring_data(self.cfg, checkpoint, [split])
        if split != "train":
            self._screen(split, leaked_photos(self.cfg, checkpoint, self.labelled.splits[split]))
        with self.folder if self.rank == 0 else nullcontext():
            load_whole(self.detector, checkpoint)  # A wrong model must not move earlier scores.
            if self.rank == 0:
                self.folder.claim([work_dir.TEST_CONFIG, *REPORT_FILES])
                write_atomically(self.folder.path / work_dir.TEST_CONFIG, config_text(self.cfg))
            return score_checkpoint(self, checkpoint, stage, options or ScoringOptions())

    def loader_config(self, stage: str, **changes: Any) -> dict:
        """Return the config of the val or test loader, with the data that is read already."""
        loader = copy.deepcopy(self.cfg[f"{stage}_dataloader"])
        loader.dataset.update(changes, data=self.labelled)
        return loader

    def run_test_loop(self, loop: BaseLoop) -> dict:
        self._test_loop, self._has_loaded = loop, True
        return super().test()

    def load_or_resume(self) -> None:
        """Load what training starts from. Only when that has worked is the folder touched."""
        if self._has_loaded:
            return
        start, keeps_best = self.prepared.start, False
        if start and self._resume:
            keeps_best = restore(self, own_checkpoint(start))
        elif start:
            self.logger.info(start_from(self.detector, start))
        self._has_loaded = True
        barrier()
        if self.rank == 0:
            # Whoever trains from this file again must not resume by accident.
            config = config_text(
                self.cfg, resume=False, load_from=None if self._resume else self._load_from
            )
            if self._in_place:
                archive = work_dir.continue_run(self.folder, config, keeps_best)
            else:
                archive = work_dir.begin_run(self.folder, config)
            if archive:
                self.logger.info(f"Moved the earlier results in this folder to {archive}")
        barrier()

    @master_only
    def save_checkpoint(
        self, out_dir: str, filename: str, *_: Any, save_optimizer: bool = True, **stock: Any
    ) -> None:
        weights = dict(self.detector.state_dict())
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise DivergedError("a weight")
        # MMEngine's CheckpointHook calls before the epoch is counted, and says so.
        epoch = stock.get("meta", {}).get("epoch", self.epoch)
        checkpoint = Checkpoint.of(self.cfg, self.labelled.classes, weights, epoch, self._seen)
        checkpoint.meta.settings.seed = int(self.seed)
        if side := self.labelled.settings.get("tile"):
            checkpoint.meta.split_tile_scale = float(np.clip(self.cfg.imgsz / side, *SCALES))
        if self.val_loop and (report := detection_metric(self.val_loop.evaluator).report):
            checkpoint.meta.confidence = report.coco.confidence
        if save_optimizer:
            checkpoint.training = training_state(self, weights)
        content = checkpoint.to_dict()
        self.call_hook("before_save_checkpoint", checkpoint=content)
        if filename not in work_dir.RUN_FILES:
            self.folder.claim([filename])
        write_checkpoint(content, Path(out_dir, filename))

    def build_optim_wrapper(self, optim_wrapper: Any) -> RecipeOptimWrapper:
        """Another constructor chooses the parameter groups, but our wrapper does the steps."""
        if isinstance(optim_wrapper, dict) and optim_wrapper.get("constructor") != CONSTRUCTOR:
            building = ("constructor", "optimizer", "paramwise_cfg")
            stock = {key: optim_wrapper[key] for key in building if key in optim_wrapper}
            settings = {key: optim_wrapper[key] for key in optim_wrapper if key not in building}
            return build_wrapper(
                super().build_optim_wrapper(dict(stock, type="OptimWrapper")).optimizer, **settings
            )
        return super().build_optim_wrapper(optim_wrapper)

    def setup_env(self, env_cfg: dict) -> None:
        if self.launcher == "pytorch" and current_device().type == "cpu" and not is_distributed():
            torch.distributed.init_process_group("gloo")
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if layout := getattr(model.data_preprocessor, "layout", None):
            model.to(memory_format=layout)
        if self.distributed and current_device().type == "cpu":
            share_batch_norms_on_cpu(model)
            model_wrapper_cfg = model_wrapper_cfg or dict(device_ids=None, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = dict(hooks or {})
        interval = (hooks.get("logger") or {}).get("interval", 10)
        hooks.setdefault("runtime_info", dict(type="teabud_mm.DeferredInfoHook", interval=interval))
        hooks.setdefault("progress_bar", dict(type="teabud_mm.ProgressBarHook"))
        super().register_default_hooks(hooks)

    def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
        logger = super().build_logger(*args, **kwargs)
        quieten(logger)
        return logger

    def build_visualizer(self, visualizer: dict) -> Any:
        # Under a name already in use, MMEngine would hand back an earlier run's, with its folder.
        return super().build_visualizer(dict(visualizer, name=self.experiment_name))

    def dump_config(self) -> None:
        """``train`` and ``test`` write it, once an earlier run's is safe."""

    def get_hooks_info(self) -> str:
        return ", ".join(type(hook).__name__ for hook in self.hooks)

    def _log_env(self, env_cfg: dict) -> None:
        """Log one line instead of MMEngine's several hundred; config.py has the rest."""
        self.logger.info(
            f"teabud_mm {__version__}, torch {torch.__version__}, {device_name()}, "
            f"{self.world_size} process(es), seed {self.seed}"
        )

    def _init_model_weights(self) -> None:
        start, backbone = self.prepared.start, cast(BaseModule, self.detector.backbone)
        # Pretrained weights are not fetched if the starting weights will replace them all.
        if start and getattr(backbone, "pretrained", None):
            fitting = fitting_weights(self.detector, start.state_dict)
            backbone.is_init = all(f"backbone.{name}" in fitting for name in backbone.state_dict())
        super()._init_model_weights()

    def _screen_val(self) -> None:
        split = self.cfg.val_dataloader.dataset.split if self.cfg.get("val_dataloader") else ""
        train, val = self.labelled.splits[TRAINING], self.labelled.splits.get(split, [])
        self._seen, leaked = survey_photos(self.cfg, train, val, self.prepared.ancestors)
        if val:
            self._screen(split, leaked, chooses_epoch=True)
            self._val_dataloader = self.loader_config("val")
        self.val_digest = self.labelled.digest([split] if val else [])

    def _screen(self, split: str, leaked: set[Path], chooses_epoch: bool = False) -> None:
        self.labelled, finding = screen_split(
            self.labelled, split, leaked, self.cfg.allow_leaks, chooses_epoch
        )
        self.leaked = leaked
        self.logger.log(logging.WARNING if leaked else logging.INFO, finding)
