"""MMEngine's Runner, with a resolved config, safe checkpoints and a report at the end."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zlib import crc32

import torch
from mmengine import Config
from mmengine.dist import barrier, is_distributed, master_only
from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, Runner, TestLoop
from torch import nn

from teabud_mm import __version__
from teabud_mm.annotations import LabelledSet, read_dataset
from teabud_mm.annotations.holdout import photo_key
from teabud_mm.cache_folder import CACHE_VARIABLE, cache_folder
from teabud_mm.checkpoints.format import Checkpoint, read_checkpoint, write_checkpoint
from teabud_mm.checkpoints.scoring_data import read_scoring_data
from teabud_mm.checkpoints.weights import load_whole, start_from
from teabud_mm.config.building import config_errors
from teabud_mm.config.loading import write_config
from teabud_mm.config.resolving import LOADERS, resolve
from teabud_mm.config.values import differences, get_key, plain
from teabud_mm.engine import work_dir
from teabud_mm.engine.capture import capture_step
from teabud_mm.engine.distributed import share_batch_norms_on_cpu
from teabud_mm.engine.optim_wrapper import DivergedError
from teabud_mm.errors import UserError
from teabud_mm.evaluation.metric import DetectionMetric
from teabud_mm.evaluation.report import Report
from teabud_mm.evaluation.runtime_evaluator import RuntimeEvaluator
from teabud_mm.files import lock_folder
from teabud_mm.inference import TorchNetwork, describe_model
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
    labelled: LabelledSet
    checkpoint: Checkpoint | None  # The one in ``load_from``, if the caller has read it already.
    report_context: dict  # What hooks add to metrics.json.
    optim_wrapper: Any
    _load_from: str
    _has_loaded: bool

    @classmethod
    def from_cfg(cls, cfg: Config, checkpoint: Checkpoint | None = None) -> "TeabudRunner":
        if cfg.get("train_dataloader"):
            splits = [cfg[name].dataset.split for name in LOADERS[:2] if cfg.get(name)]
            labelled = read_dataset(cfg.data, splits, single_class=cfg.single_class)
        else:
            checkpoint = checkpoint or read_checkpoint(cfg.load_from)
            labelled = read_scoring_data(cfg, checkpoint, [cfg.test_dataloader.dataset.split])
        cfg = resolve(cfg, labelled)
        labelled.refuse_output(Path(cfg.work_dir), "pass another --work-dir")
        labelled.refuse_output(cache_folder(), f"set {CACHE_VARIABLE}")
        # MMEngine shares one logger among runs of the same name and second.
        folder = Path(cfg.work_dir).absolute()
        cfg.setdefault("experiment_name", f"{folder.name}_{crc32(bytes(folder)):08x}")
        # MMEngine prints the config several times, and formatting it takes most of a second.
        with config_errors():
            runner = super().from_cfg(Config(cfg.to_dict(), format_python_code=False))
        runner.labelled, runner.checkpoint, runner.report_context = labelled, checkpoint, {}
        for name in LOADERS:
            loader = getattr(runner, f"_{name}")
            if loader and loader["dataset"]["split"] in labelled.splits:
                loader["dataset"]["data"] = labelled
        runner.logger.info(f"Data: {cfg.data}; classes: {list(labelled.classes)}")
        for note in labelled.notes:
            runner.logger.info(note)
        return runner

    @property
    def detector(self) -> nn.Module:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def train(self) -> nn.Module:
        """Train, then score the best checkpoint on the val split."""
        images = self.labelled.splits[self.cfg.train_dataloader.dataset.split]
        self._trained_on = torch.tensor([photo_key(image.path) for image in images])
        with lock_folder(Path(self.work_dir)) if self.rank == 0 else nullcontext():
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
                self._test_loop = TestLoop(self, self.val_dataloader, self.cfg.val_evaluator)
                self._score(
                    read_checkpoint(best if best.exists() else self._load_from), "val_dataloader"
                )
        return model

    def test(self, tiling: Tiling | None = None) -> dict:
        if self.rank == 0:
            write_config(self.cfg, Path(self.work_dir, "test_config.py"))
        return self._score(
            self.checkpoint or read_checkpoint(self._load_from), "test_dataloader", tiling
        )

    def load_or_resume(self) -> None:
        """Load what training starts from. Only when that has worked is the folder touched."""
        if self._has_loaded:
            return
        folder = Path(self.work_dir)
        if self._resume and not self._load_from and (folder / work_dir.LAST).exists():
            self._load_from = str(folder / work_dir.LAST)
        if self._resume and self._load_from:
            self.resume(self._load_from)
        elif self._load_from:
            self.load_checkpoint(self._load_from)
        self._has_loaded = True
        barrier()
        if self.rank == 0 and isinstance(self._train_loop, BaseLoop):
            goes_on = self.epoch > 0 and Path(self._load_from).parent.samefile(folder)
            shelf = None if goes_on else work_dir.shelve_earlier_run(folder)
            if shelf:
                self.logger.info(f"Moved the earlier run in this folder to {shelf}")
            # Whoever trains from this file again must not resume by accident.
            started_from = None if self._resume else self._load_from
            write_config(self.cfg, folder / "config.py", resume=False, load_from=started_from)
        barrier()

    def load_checkpoint(self, filename: str, **_: Any) -> None:
        self.logger.info(start_from(self.detector, Path(filename)))

    def resume(self, filename: str, **_: Any) -> None:
        checkpoint = self.checkpoint or read_checkpoint(filename)
        if not checkpoint.training:
            raise UserError(f"{filename} has no optimizer state; resume from {work_dir.LAST}")
        try:
            changed = list(differences(checkpoint.training["run"], self._describe_run()))
            if changed:
                raise UserError(
                    f"cannot resume {filename} with other settings: {'; '.join(changed[:5])}. "
                    "Repeat the first command's options, or start from it with --weights"
                )
            self.detector.load_state_dict(checkpoint.training["weights"])
            self.optim_wrapper.load_state_dict(checkpoint.training["optim_wrapper"])
            self.call_hook("after_load_checkpoint", checkpoint=checkpoint.to_dict())
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise UserError(f"the training state in {filename} is damaged: {error}") from error
        self.train_loop._epoch = checkpoint.meta.epoch
        self.train_loop._iter = self.epoch * len(self.train_dataloader)
        self.logger.info(f"Resuming {filename} after epoch {self.epoch}")

    @master_only
    def save_checkpoint(
        self, out_dir: str, filename: str, save_optimizer: bool = True, **stock: Any
    ) -> None:
        weights = dict(self.detector.state_dict())
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise DivergedError("a weight")
        # MMEngine's CheckpointHook calls before the epoch is counted, and says so.
        epoch = stock.get("meta", {}).get("epoch", self.epoch)
        checkpoint = Checkpoint.of(
            self.cfg, self.labelled.classes, weights, epoch=epoch, trained_on=self._trained_on
        )
        checkpoint.meta.settings.seed = int(self.seed)
        evaluator = getattr(self._val_loop, "evaluator", None)
        for report in _reports(evaluator.metrics if evaluator else ()):
            checkpoint.meta.confidence = report.coco.confidence
        if save_optimizer:
            checkpoint.training = dict(
                run=self._describe_run(),
                weights=weights,
                optim_wrapper=self.optim_wrapper.state_dict(),
            )
        content = checkpoint.to_dict()
        self.call_hook("before_save_checkpoint", checkpoint=content)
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

    def _score(self, checkpoint: Checkpoint, loader: str, tiling: Tiling | None = None) -> dict:
        path, classes = checkpoint.path, checkpoint.classes
        if classes != self.labelled.classes:
            raise UserError(
                f"{path} detects {list(classes)}, but the data has {list(self.labelled.classes)}"
            )
        load_whole(self.detector, checkpoint)
        self._has_loaded = True
        if tiling:
            reports = [self._score_tiled(self.cfg[loader].dataset.split, tiling)]
            metrics = reports[0].summary()
        else:
            metrics = super().test()
            reports = _reports(self.test_evaluator.metrics)
        context = dict(
            checkpoint=path.name,
            epoch=checkpoint.meta.epoch,
            data=self.cfg.data,
            split=self.cfg[loader].dataset.split,
            imgsz=self.cfg.imgsz,
            max_detections=self.cfg.model.test_cfg.max_per_img,
            **(dict(tiling=asdict(tiling)) if tiling else {}),
        )
        for report in reports:
            report.write(Path(self.work_dir), context | self.report_context)
            self.logger.info(
                f"{path.name} (epoch {context['epoch']}) on the {context['split']} split:\n"
                f"{report.table()}\nScores and pictures are in {self.work_dir}"
            )
        return metrics

    def _score_tiled(self, split: str, tiling: Tiling) -> Report:
        rules, classes = self.cfg.model.test_cfg, self.labelled.classes
        network = TorchNetwork(self.detector, describe_model(self.cfg, classes))
        evaluator = RuntimeEvaluator(
            self.labelled.splits[split], rules.score_thr, rules.max_per_img
        )
        return Report(evaluator.results(network, "Tiles", tiling), classes)


def _reports(metrics: Iterable[object]) -> list[Report]:
    return [x.report for x in metrics if isinstance(x, DetectionMetric) and x.report]
