"""Scoring a checkpoint through a runner, and writing the report."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mmengine.hooks import EMAHook
from mmengine.runner import TestLoop

from teabud_mm.annotations.grouping import group_names
from teabud_mm.annotations.screening import LEFT_OUT
from teabud_mm.checkpoints.as_trained import scoring_tiling
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.checkpoints.weights import load_whole
from teabud_mm.engine.latency import measure_latency
from teabud_mm.errors import UserError
from teabud_mm.evaluation.metric import DetectionMetric
from teabud_mm.evaluation.report import Report
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.evaluation.runtime_evaluator import RuntimeEvaluator
from teabud_mm.inference import TorchNetwork, describe_model
from teabud_mm.runtime.tiles import Tiling

if TYPE_CHECKING:
    from teabud_mm.engine.runner import TeabudRunner


class ScoringOptions(NamedTuple):
    """How to score a checkpoint.

    Attributes:
        confidence: The threshold of P, R and F1. By default it is the checkpoint's own, at which
            ``predict`` works, so that no split tunes its own.
        tiling: As for the runtime's ``Detector``.
        group_by, group_column: The groups of the counts, as for ``teabud split``.
        timed: Also measure the model's latency.
    """

    confidence: float | None = None
    tiling: Tiling | Literal[False] | None = None
    group_by: str | None = None
    group_column: str | None = None
    timed: bool = True


def score_checkpoint(
    runner: "TeabudRunner", checkpoint: Checkpoint, stage: str, options: ScoringOptions
) -> dict:
    """Score the screened split of the ``val`` or ``test`` stage, and return the summary."""
    cfg, labelled = runner.cfg, runner.labelled
    if checkpoint.classes != labelled.classes:
        raise UserError(
            f"{checkpoint.path} detects {list(checkpoint.classes)}, but the data has "
            f"{list(labelled.classes)}"
        )
    load_whole(runner.detector, checkpoint)
    # This hook would swap its own average in for the checkpoint's.
    runner.hooks[:] = [hook for hook in runner.hooks if not isinstance(hook, EMAHook)]
    confidence = checkpoint.confidence if options.confidence is None else options.confidence
    tiling = scoring_tiling(checkpoint, labelled, options.tiling)
    split, rules = cfg[f"{stage}_dataloader"].dataset.split, cfg.model.test_cfg
    paths = [image.path for image in labelled.splits[split]]
    groups = group_names(paths, options.group_by, options.group_column, cfg.encoding)
    if tiling and runner.rank:  # Tiles go through the runtime, which works in one process.
        return {}

    def detect(name: str) -> tuple[list[ImageResult], dict]:
        if tiling:
            network = TorchNetwork(runner.detector, describe_model(cfg, labelled.classes))
            evaluator = RuntimeEvaluator(
                labelled.splits[name], rules.score_thr, rules.max_per_img, tiling
            )
            return evaluator.results(network, "Tiles"), {}
        loop = TestLoop(
            runner,
            runner.loader_config(stage, split=name, tile_scale=None),
            cfg[f"{stage}_evaluator"],
            fp16=cfg[f"{stage}_cfg"].get("fp16", False),
        )
        metric = detection_metric(loop.evaluator)
        metric.confidence = confidence
        metrics = runner.run_test_loop(loop)
        return metric.report.results if metric.report else [], metrics

    left_out = detect(LEFT_OUT)[0] if LEFT_OUT in labelled.splits else []
    results, metrics = detect(split)
    if not results:  # Only the main process gathers them.
        return metrics
    report = Report(results, labelled.classes, confidence, left_out)
    context: dict = dict(
        checkpoint=checkpoint.path.name,
        epoch=checkpoint.meta.epoch,
        recipe=checkpoint.meta.settings.recipe,
        data=cfg.data,
        split=split,
        leaked_val_images=len(runner.leaked),
        left_out_images=len(left_out),
        imgsz=cfg.imgsz,
        max_detections=rules.max_per_img,
        **(dict(tiling=asdict(tiling)) if tiling else {}),
    )
    if options.timed:
        context["speed"] = measure_latency(runner.detector, paths[0], cfg.imgsz, confidence)
    elif runner.prepared.choices:
        context["chosen"] = runner.prepared.choices
    by_path = dict(zip(paths, groups, strict=True))
    groups = [by_path[result.truth.path] for result in results]
    written = report.write(
        Path(runner.work_dir), context, rules.nms.get("iou_threshold", 0.7), groups
    )
    photos = f"{len(results)} {split} photos" + f" ({len(left_out)} more leak)" * bool(left_out)
    runner.logger.info(
        f"{checkpoint.path.name} (epoch {checkpoint.meta.epoch}) on "
        f"{photos}:\n{report.describe(written)}\n"
        f"Scores and pictures are in {runner.work_dir}"
    )
    return metrics | report.summary()


def detection_metric(evaluator: Any) -> DetectionMetric:
    for metric in evaluator.metrics:
        if isinstance(metric, DetectionMetric):
            return metric
    raise UserError("the evaluators need teabud_mm.DetectionMetric, beside any other metric")
