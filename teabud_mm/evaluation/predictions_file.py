"""Any detector's COCO predictions, as results that our scorer takes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from teabud_mm.annotations import LabelledImage
from teabud_mm.annotations.formats.labels import typed
from teabud_mm.annotations.paths import typed_path
from teabud_mm.annotations.text import clean_name, read_json
from teabud_mm.errors import DataError
from teabud_mm.evaluation.results import ImageResult
from teabud_mm.instances import Instances


class _Prediction(msgspec.Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    score: Annotated[float, msgspec.Meta(ge=0, le=1)]
    file_name: str | None = None


class _Image(msgspec.Struct):
    id: int | str
    file_name: str


class _Category(msgspec.Struct):
    id: int
    name: str


class _Index(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]


def read_predictions(
    path: Path, images: Sequence[LabelledImage], classes: Sequence[str], ids: Path | None = None
) -> list[ImageResult]:
    """Give each of ``images`` its detections. A detection in any other photo is an error.

    Args:
        ids: The COCO file whose image and category ids the predictions use. By default it is a
            ground_truth.json beside them. Without one, an image id is the photo's name without
            its extension, as Ultralytics writes it.
    """
    rows = typed(read_json(path, None), list[_Prediction], path)
    ids = ids or next(filter(Path.is_file, [path.with_name("ground_truth.json")]), None)
    index = typed(read_json(ids, None), _Index, ids) if ids else None
    names = {str(image.id): image.file_name for image in index.images} if index else {}
    class_ids = _class_ids(path, {row.category_id for row in rows}, classes, index)

    by_name = defaultdict(list)
    for number, image in enumerate(images):
        stem = Path(image.name).stem
        for key in {image.name, stem, str(int(stem)) if stem.isdecimal() else stem}:
            by_name[key].append(number)

    @cache
    def find(name: str) -> int:
        given = typed_path(name)
        found = by_name[given.name]
        if len(found) > 1:  # Photos of the same name are told apart by their folders.
            found = [x for x in found if images[x].path.parts[-len(given.parts) :] == given.parts]
        if len(found) != 1:
            raise DataError(
                [
                    f"{path}: the image {name} fits {len(found)} photos of this split. Check "
                    "--split, or pass the COCO file that has these ids with --ids"
                ]
            )
        return found[0]

    per_image = defaultdict(list)
    for row in rows:
        x, y, width, height = row.bbox
        name = row.file_name or names.get(str(row.image_id), str(row.image_id))
        per_image[find(name)].append(
            (x, y, x + width, y + height, class_ids[row.category_id], row.score)
        )
    tables = (
        np.array(per_image[number], np.float32).reshape(-1, 6) for number in range(len(images))
    )
    found = [Instances(table[:, :4], table[:, 4].astype(np.int64), table[:, 5]) for table in tables]
    if not all(np.isfinite(own.xyxy).all() for own in found):
        raise DataError([f"{path}: a bbox is not a finite number"])
    return list(map(ImageResult, images, found))


def _class_ids(
    path: Path, used: set[int], classes: Sequence[str], index: _Index | None
) -> dict[int, int]:
    if len(classes) == 1:
        return dict.fromkeys(used, 0)
    if index:
        ids = {
            x.id: classes.index(clean_name(x.name))
            for x in index.categories
            if clean_name(x.name) in classes
        }
    else:
        # Tools count from 0 or from 1. Only the first or the last class shows which.
        first = 0 if 0 in used else 1 if len(classes) in used or not used else None
        ids = {} if first is None else {first + number: number for number in range(len(classes))}
    if unknown := used - ids.keys():
        raise DataError(
            [
                f"{path}: it is unknown which of {list(classes)} the category {min(unknown)} is; "
                "pass the COCO file that names it with --ids"
            ]
        )
    return ids
