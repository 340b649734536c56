"""Scoring another detector's COCO predictions as we score our own."""

from pathlib import Path
from typing import Any

from teabud_mm.annotations import read_dataset
from teabud_mm.annotations.formats.coco import is_coco
from teabud_mm.annotations.grouping import group_names
from teabud_mm.annotations.layout import portable_name
from teabud_mm.annotations.screening import leaked_from_train, screen_split
from teabud_mm.annotations.text import read_json
from teabud_mm.evaluation.predictions_file import read_predictions
from teabud_mm.evaluation.report import REPORT_FILES, Report
from teabud_mm.evaluation.results import DEFAULT_CONFIDENCE
from teabud_mm.outputs import OutputFolder


def score_predictions(
    predictions: Path,
    data: str,
    work_dir: Path,
    split: str = "val",
    ids: Path | None = None,
    confidence: float | None = None,
    allow_leaks: bool | None = None,
    group_by: str | None = None,
    group_column: str | None = None,
    **reading: Any,
) -> dict:
    """Write the same report as ``teabud test`` does, and return its metrics.

    The detector is taken to have trained on the data's train split.

    Args:
        ids: As for ``read_predictions``. If the split's labels are one COCO file, it is that one.
        confidence: The threshold of P, R and F1. Only on the val split does it default to the one
            with the best F1; elsewhere it is 0.25.
        reading: Options of ``read_dataset``.
    """
    labelled = read_dataset(data, [split], **reading)
    labelled.refuse_output(work_dir, "pass another --work-dir")
    given, own_files = labelled.splits[split], labelled.settings.get("annotations", [])
    if (
        not ids
        and not predictions.with_name("ground_truth.json").exists()
        and len(own_files) == 1
        and is_coco(read_json(Path(own_files[0]), None))
    ):
        ids = Path(own_files[0])
    results = read_predictions(predictions, given, labelled.classes, ids)
    leaked = set() if split == "train" else leaked_from_train(data, given, reading.get("encoding"))
    labelled, finding = screen_split(labelled, split, leaked, bool(allow_leaks))
    counted = {image.path for image in labelled.splits[split]}
    clean, left_out = (
        [x for x in results if (x.truth.path in counted) == side] for side in (True, False)
    )
    if confidence is None and split != "val":
        confidence = DEFAULT_CONFIDENCE
    report = Report(clean, labelled.classes, confidence, left_out)
    context = dict(
        predictions=predictions.name,
        data=portable_name(data),
        split=split,
        leaked_val_images=len(leaked),
        left_out_images=len(left_out),
    )
    groups = group_names(
        [x.truth.path for x in clean], group_by, group_column, reading.get("encoding")
    )
    with OutputFolder(work_dir, "run") as folder:
        folder.claim(REPORT_FILES)
        metrics = report.write(work_dir, context, groups=groups)
    print(f"{finding}\n{report.describe(metrics)}\nScores and pictures are in {work_dir}")
    return metrics
