"""Everything worth knowing about a dataset before training on it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from teabud_mm.annotations.leaks import find_leaks
from teabud_mm.annotations.reader import inspect_dataset
from teabud_mm.annotations.records import LabelledImage, LabelledSet
from teabud_mm.annotations.sheet import Panel, draw_sheet, spread
from teabud_mm.errors import DataError
from teabud_mm.figures import MAX_LEGEND_CLASSES, saved_figure
from teabud_mm.files import write_json
from teabud_mm.instances import concatenate
from teabud_mm.outputs import OutputFolder

SMALL_SIDE = 8
FILES = ("report.json", "sheet.jpg", "boxes.png")


def check_dataset(data: str, imgsz: int, work_dir: Path, **reading: Any) -> dict:
    """Write ``report.json``, ``boxes.png`` and ``sheet.jpg``, and return the report.

    Args:
        reading: ``encoding`` and ``unlabelled``, as for ``inspect_dataset``.
    """
    try:
        labelled = inspect_dataset(data, **reading)
    except DataError as error:  # The description itself is at fault.
        labelled = LabelledSet((), {}, frozenset(), faults=tuple(error.faults))
    labelled.refuse_output(work_dir, "pass another --work-dir")
    out = OutputFolder(work_dir, "check")
    out.check(FILES)
    # Damage in the middle of a file shows only now, when every photo is decoded.
    damaged: dict[Path, list[str]] = {}
    paths = {split: [x.path for x in images] for split, images in labelled.splits.items()}
    leaks = find_leaks(paths, damaged=damaged)
    sizes = _sizes_at(labelled.images, imgsz)
    report = {
        **_counts(labelled.images, labelled.classes),
        "classes": list(labelled.classes),
        "keypoints": list(labelled.point_names),
        "splits": {x: _counts(images, labelled.classes) for x, images in labelled.splits.items()},
        "small_boxes": dict(
            imgsz=imgsz, side=SMALL_SIDE, count=int((sizes.min(1) < SMALL_SIDE).sum())
        ),
        "notes": list(labelled.notes),
        "problems": [*labelled.faults, *(x for path in sorted(damaged) for x in damaged[path])],
        **asdict(leaks),
    }
    if not labelled.folders:
        return report
    panels = [
        Panel(image, f"{split}: {len(image.objects)} boxes", image.objects, image.ignored)
        for split, images in labelled.splits.items()
        for image in images
        if image.path not in damaged
    ]
    with out:
        out.claim(FILES)
        write_json(work_dir / "report.json", report)
        if panels and len(sizes):
            draw_sheet(
                spread(panels), labelled.classes, "ignored", "Labels", work_dir / "sheet.jpg"
            )
            _plot_boxes(labelled, report["boxes_per_class"], sizes, imgsz, work_dir / "boxes.png")
    return report


def _counts(images: list[LabelledImage], classes: tuple[str, ...]) -> dict:
    class_id = concatenate([image.objects for image in images]).class_id
    per_class = np.bincount(class_id, minlength=len(classes)).tolist()
    return dict(
        images=len(images),
        boxes=len(class_id),
        background_images=sum(not len(image.objects) for image in images),
        ignored_regions=sum(len(image.ignored) for image in images),
        boxes_per_class=dict(zip(classes, per_class, strict=True)),
    )


def _sizes_at(images: list[LabelledImage], imgsz: int) -> np.ndarray:
    scaled = (image.objects.wh * (imgsz / max(image.size_wh)) for image in images)
    return np.concatenate([np.zeros((0, 2)), *scaled])


def _plot_boxes(
    labelled: LabelledSet, per_class: dict[str, int], sizes: np.ndarray, imgsz: int, path: Path
) -> None:
    corners = np.concatenate(
        [image.objects.xyxy / (image.size_wh * 2) for image in labelled.images]
    )
    centres = (corners[:, :2] + corners[:, 2:]) / 2
    commonest = sorted(per_class, key=lambda name: -per_class[name])[:MAX_LEGEND_CLASSES]
    with saved_figure(path, (11, 9)) as figure:
        (size_axes, density_axes), (centre_axes, class_axes) = figure.subplots(2, 2)
        top = max(np.percentile(sizes, 99.5), 2 * SMALL_SIDE)
        size_axes.hist2d(*sizes.T, bins=50, range=[(0, top)] * 2, cmap="Blues", cmin=1)
        size_axes.plot([SMALL_SIDE, SMALL_SIDE, top], [top, SMALL_SIDE, SMALL_SIDE], "r:")
        title = f"Box sizes at {imgsz} px (red: {SMALL_SIDE} px)"
        size_axes.set(title=title, xlabel="width", ylabel="height")
        counts = [[len(image.objects) for image in images] for images in labelled.splits.values()]
        most = max(len(image.objects) for image in labelled.images)
        bins = np.arange(-0.5, most + most // 40 + 1, most // 40 + 1)
        density_axes.hist(counts, bins, stacked=True, label=list(labelled.splits))
        density_axes.set(title="Density", xlabel="boxes in an image", ylabel="images")
        density_axes.legend()
        centre_axes.hist2d(*centres.T, bins=40, range=[(0, 1)] * 2, cmap="Blues")
        centre_axes.set(title="Box centres", xlabel="x", ylabel="y", ylim=(1, 0))
        class_axes.bar_label(class_axes.barh(commonest, [per_class[name] for name in commonest]))
        class_axes.set(title="Boxes of each class")
        class_axes.invert_yaxis()
