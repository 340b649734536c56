"""Writing a dataset's labels in another format. The source is never changed."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from teabud_mm.annotations.class_lists import is_class_list
from teabud_mm.annotations.data_yaml import write_description
from teabud_mm.annotations.formats.coco import format_coco
from teabud_mm.annotations.formats.labelme import format_labelme
from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.annotations.reader import read_dataset
from teabud_mm.annotations.records import ANY_CLASS, LabelledImage, LabelledSet
from teabud_mm.files import below_common_folder, write_json
from teabud_mm.instances import concatenate
from teabud_mm.outputs import new_folder, refuse_used_folder


def convert_dataset(data: str, out: Path, to: str, **reading: Any) -> tuple[LabelledSet, int]:
    """Write the labels and a data.yaml into the new folder ``out``.

    COCO files name the photos where they are. YOLO and LabelMe find a photo by its place, so the
    photos are copied.

    Returns:
        The dataset, and how many of its ignored boxes the format cannot hold.
    """
    refuse_used_folder(out)
    labelled = read_dataset(data, splits=None, divide=False, **reading)
    labelled.refuse_output(out, "name a folder outside it")
    with new_folder(out, "convert") as draft:
        keys = {x: y for x, y in labelled.settings.items() if x == "tile"}
        for split, images in labelled.splits.items():
            keys[split] = dict(coco=f"{split}.json", yolo=f"images/{split}", labelme=split)[to]
            if to == "coco":
                write_json(
                    draft / keys[split],
                    format_coco(images, labelled.classes, labelled.point_names),
                    None,
                )
                continue
            for image, name, stem in _places(images):
                copy = replace(image, path=draft / keys[split] / name)
                label = (
                    draft / (f"labels/{split}" if to == "yolo" else split) / name.with_name(stem)
                )
                for folder in (copy.path.parent, label.parent):
                    folder.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(image.path, copy.path)
                if to == "yolo":
                    Path(f"{label}.txt").write_text(format_yolo(image.objects, image.size_wh))
                else:
                    write_json(
                        Path(f"{label}.json"),
                        format_labelme(copy, labelled.classes, labelled.point_names),
                    )
        write_description(draft, labelled, keys)
    ignored = concatenate([image.ignored for image in labelled.images])
    return labelled, dict(
        coco=int((ignored.class_id == ANY_CLASS).sum()), yolo=len(ignored), labelme=0
    )[to]


def _places(images: list[LabelledImage]) -> Iterator[tuple[LabelledImage, Path, str]]:
    """Yield each photo, its path below the folder that all share, and its label file's stem."""
    names = below_common_folder([image.path for image in images])
    stems = Counter(str(name.with_suffix("")).casefold() for name in names)
    for image, name in zip(images, names, strict=True):
        shared = stems[str(name.with_suffix("")).casefold()] > 1 or is_class_list(
            f"{name.stem}.txt"
        )
        yield image, name, name.name if shared else name.stem
