"""COCO json. Faults name the entry's id, because such files are mostly one line long."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from teabud_mm.annotations.formats.collection import LabelCollection
from teabud_mm.annotations.formats.labels import (
    HIDDEN,
    VISIBLE,
    Box,
    Labels,
    Size,
    collect,
    labelled_frame,
    number,
    pixel_box,
    pixel_point,
    turned_corners,
)
from teabud_mm.annotations.records import ANY_CLASS, LabelledImage
from teabud_mm.annotations.text import clean_name, parse_each
from teabud_mm.errors import DataError

TABLES = dict(images=("id", "file_name"), annotations=("image_id",), categories=("id", "name"))


def is_coco(content: object) -> bool:
    return isinstance(content, dict) and all(isinstance(content.get(x), list) for x in TABLES)


class CocoFile(LabelCollection):
    format = "coco"

    def __init__(self, path: Path, content: dict) -> None:
        for table, keys in TABLES.items():
            for position, entry in enumerate(content[table], 1):
                if not isinstance(entry, dict) or None in map(entry.get, keys):
                    raise DataError(
                        [f"{path}: entry {position} of `{table}` needs {' and '.join(keys)}"]
                    )
        self._categories = {str(entry["id"]): entry for entry in content["categories"]}
        self._annotations = defaultdict(list)
        for annotation in content["annotations"]:
            self._annotations[str(annotation["image_id"])].append(annotation)
        ids = {str(entry["id"]) for entry in content["images"]}
        faults = [
            f"{path}: annotations name the missing image {x}"
            for x in sorted(self._annotations.keys() - ids)
        ]
        for table, distinct in (("images", ids), ("categories", self._categories)):
            if len(distinct) < len(content[table]):
                faults.append(f"{path}: two {table} have the same id")
        if faults:
            raise DataError(faults)

        # Exports often carry junk categories, or a parent of all others, so only the used count.
        used = {str(annotation.get("category_id")) for annotation in content["annotations"]}
        self._names = {
            x: clean_name(str(own["name"])) for x, own in self._categories.items() if x in used
        }
        self._points = {
            x: [clean_name(str(name)) for name in self._categories[x].get("keypoints") or ()]
            for x in self._names
        }
        self._only_crowds = all(map(_is_crowd, content["annotations"]))
        super().__init__(
            path, ((f" image {x['id']}", str(x["file_name"]), x) for x in content["images"])
        )

    def labels(self, image: Path, size_wh: Size) -> Labels:
        entry = self.entries[image]
        frame = labelled_frame(
            self.path, f" image {entry['id']}", entry.get("width"), entry.get("height"), size_wh
        )
        places = (
            (f" annotation {x.get('id')}", x) for x in self._annotations.get(str(entry["id"]), [])
        )
        boxes = parse_each(self.path, places, lambda annotation: self._parse(annotation, frame))
        return collect(boxes, tuple(self._names.values()), list(chain(*self._points.values())))

    def _parse(self, annotation: dict, frame: Sequence[float]) -> Box:
        category, outline = str(annotation.get("category_id")), annotation.get("segmentation")
        if not self._names.get(category):
            raise ValueError(f"there is no category {category} with a name")
        bbox, attributes = annotation.get("bbox"), annotation.get("attributes")
        if isinstance(bbox, list) and len(bbox) == 4 and (any(bbox) or not outline):
            x, y, width, height = map(number, bbox)
            xy = [x, y, x + width, y + height]
            if isinstance(attributes, dict) and attributes.get("rotation"):  # CVAT adds it.
                xy = turned_corners(xy, number(attributes["rotation"]))
        elif outline and isinstance(outline, list):
            xy = [
                number(x) for part in outline for x in (part if isinstance(part, list) else [part])
            ]
        else:
            raise ValueError(
                "`bbox` must be [x, y, width, height], unless `segmentation` is a polygon"
            )
        # CVAT and other tools mark every painted mask as a crowd, though it is one object.
        painted = isinstance(outline, dict) and (attributes is not None or self._only_crowds)
        box = pixel_box(self._names[category], xy, frame, _is_crowd(annotation) and not painted)

        values = annotation.get("keypoints") or []
        if not isinstance(values, list):
            raise ValueError("`keypoints` must be a list")
        names = self._points[category] or list(map(str, range(len(values) // 3)))
        if values and len(values) != 3 * len(names):
            raise ValueError(f"`keypoints` needs x, y and a visibility for each of {names}")
        triples = np.reshape(list(map(number, values)), (-1, 3)).tolist()
        points = {
            name: pixel_point(x, y, HIDDEN if visibility == HIDDEN else VISIBLE, frame)
            for name, (x, y, visibility) in zip(names, triples, strict=False)
            if visibility
        }
        return box._replace(points=points)


def _is_crowd(annotation: dict) -> bool:
    return annotation.get("iscrowd", annotation.get("isCrowd")) in (1, "1")


def format_coco(
    images: Sequence[LabelledImage], classes: Sequence[str], point_names: Sequence[str] = ()
) -> dict:
    """Ids start at 1, since pycocotools takes 0 for "unmatched". Ignored boxes become crowds."""
    points = dict(keypoints=list(point_names), skeleton=[]) if point_names else {}
    categories = [dict(id=x, name=name, **points) for x, name in enumerate(classes, 1)]
    content: dict = dict(info={}, images=[], annotations=[], categories=categories)
    for image_id, image in enumerate(images, 1):
        width, height = image.size_wh
        content["images"].append(
            dict(id=image_id, file_name=image.path.as_posix(), width=width, height=height)
        )
        for crowd, boxes in enumerate(
            (image.objects, image.ignored[image.ignored.class_id != ANY_CLASS])
        ):
            for row, bbox in enumerate(
                np.hstack([boxes.xyxy[:, :2], boxes.wh], dtype=float).round(3).tolist()
            ):
                entry = dict(
                    id=len(content["annotations"]) + 1,
                    image_id=image_id,
                    category_id=int(boxes.class_id[row]) + 1,
                )
                annotation: dict = dict(entry, bbox=bbox, area=bbox[2] * bbox[3], iscrowd=crowd)
                if boxes.keypoints is not None:
                    own = boxes.keypoints[row].astype(float).round(3)
                    annotation.update(
                        keypoints=own.ravel().tolist(), num_keypoints=int((own[:, 2] > 0).sum())
                    )
                content["annotations"].append(annotation)
    return content
