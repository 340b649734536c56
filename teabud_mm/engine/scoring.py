"""Scoring a checkpoint through a runner, and writing the report."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmengine.hooks import EMAHook
from mmengine.runner import TestLoop

from teabud_mm.annotations.screening import LEFT_OUT
from teabud_mm.checkpoints.format import Checkpoint
from teabud_mm.checkpoints.weights import load_whole
from teabud_mm.errors import UserError
from teabud_mm.evaluation.metric import DetectionMetric
from teabud_mm.evaluation.report import Report
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.evaluation.runtime_evaluator import RuntimeEvaluator
from teabud_mm.inference import TorchNetwork, describe_model
from teabud_mm.runtime.tiles import Tiling

if TYPE_CHECKING:
    from teabud_mm.engine.runner import TeabudRunner


def score_checkpoint(
    runner: "TeabudRunner",
    checkpoint: Checkpoint,
    stage: str,
    confidence: float | None = None,
    tiling: Tiling | None = None,
) -> dict:
    """Score the screened split of the ``val`` or ``test`` stage, and return the summary.

    Args:
        confidence: The threshold of P, R and F1. By default it is the checkpoint's own, at which
            ``predict`` works, so that no split tunes its own.
    """
    cfg, labelled = runner.cfg, runner.labelled
    if checkpoint.classes != labelled.classes:
        raise UserError(
            f"{checkpoint.path} detects {list(checkpoint.classes)}, but the data has "
            f"{list(labelled.classes)}"
        )
    load_whole(runner.detector, checkpoint)
    # This hook would swap its own average in for the checkpoint's.
    runner.hooks[:] = [hook for hook in runner.hooks if not isinstance(hook, EMAHook)]
    confidence = checkpoint.confidence if confidence is None else confidence
    split, rules = cfg[f"{stage}_dataloader"].dataset.split, cfg.model.test_cfg

    def detect(name: str) -> tuple[list[ImageResult], dict]:
        if tiling:
            network = TorchNetwork(runner.detector, describe_model(cfg, labelled.classes))
            evaluator = RuntimeEvaluator(labelled.splits[name], rules.score_thr, rules.max_per_img)
            return evaluator.results(network, "Tiles", tiling), {}
        loop = TestLoop(
            runner,
            runner.loader_config(stage, name),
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
    context = dict(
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
    report.write(Path(runner.work_dir), context, rules.nms.get("iou_threshold", 0.7))
    photos = f"{len(results)} {split} photos" + f" ({len(left_out)} more leak)" * bool(left_out)
    runner.logger.info(
        f"{checkpoint.path.name} (epoch {checkpoint.meta.epoch}) on {photos}:\n{report.table()}\n"
        f"Scores and pictures are in {runner.work_dir}"
    )
    return metrics | report.summary()


def detection_metric(evaluator: Any) -> DetectionMetric:
    for metric in evaluator.metrics:
        if isinstance(metric, DetectionMetric):
            return metric
    raise UserError("the evaluators need teabud_mm.DetectionMetric, beside any other metric")
