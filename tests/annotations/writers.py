"""One random set, written in each format as its tools write it."""

import json
from xml.sax.saxutils import escape

import numpy as np

from benchmarks.inputs import random_boxes
from tests.helpers import write_photo

NAMES = ["car", "van", "bus"]
VISDRONE_CATEGORY = dict(car=4, van=5, bus=9)


def random_set(seed):
    """For each split and stem: the size, and sorted (name, x1, y1, x2, y2) in whole pixels."""
    rng, content = np.random.default_rng(seed), {}
    for split in ("train", "val"):
        content[split] = {}
        for index, count in enumerate([0, 1, 5, 9]):
            size = rng.integers(60, 200, 2)
            boxes = random_boxes(rng, count, size, (4, 50)).round().astype(int).tolist()
            labels = sorted((NAMES[(index + n) % 3], *box) for n, box in enumerate(boxes))
            content[split][f"芽 {index}.v1"] = (tuple(size.tolist()), labels)
    return content


def as_content(labelled):
    return {
        split: {
            image.path.stem: (
                image.size_wh,
                sorted(
                    (labelled.classes[class_id], *box)
                    for class_id, box in zip(
                        image.objects.class_id, image.objects.xyxy.round(2).tolist(), strict=True
                    )
                ),
            )
            for image in images
        }
        for split, images in labelled.splits.items()
    }


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8-sig", newline="\r\n")


def photos(content, folder):
    for split, images in content.items():
        for stem, (size, labels) in images.items():
            write_photo(folder(split) / f"{stem}.JPG", size_wh=size)
            yield split, stem, size, labels


def yolo_text(labels, size, names):
    width, height = size
    return "".join(
        f"{names.index(name)} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} "
        f"{(x2 - x1) / width} {(y2 - y1) / height}\n"
        for name, x1, y1, x2, y2 in labels
    )


def voc_text(labels, size, extra=""):
    objects = "".join(
        f"<object><name>{escape(name)}</name>{extra}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}.0</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, x1, y1, x2, y2 in labels
    )
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotation><path>D:\\照片\\x.jpg</path>\n'
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>"
    )


def coco_content(images, names, prefix=""):
    content = dict(images=[], annotations=[], categories=[dict(id=0, name="junk")])
    content["categories"] += [dict(id=7 * n + 1, name=name) for n, name in enumerate(names)]
    for number, (stem, ((width, height), labels)) in enumerate(images.items()):
        content["images"].append(
            dict(id=number, file_name=f"{prefix}{stem}.JPG", width=width, height=height)
        )
        for name, x1, y1, x2, y2 in labels:
            box = dict(bbox=[x1, y1, x2 - x1, y2 - y1], category_id=7 * names.index(name) + 1)
            content["annotations"].append(
                dict(box, id=len(content["annotations"]), image_id=number)
            )
    return content


def order_in(split):
    return NAMES if split == "train" else NAMES[::-1]


def ultralytics(root, content):
    for split, stem, size, labels in photos(content, lambda split: root / "images" / split):
        save(root / "labels" / split / f"{stem}.txt", yolo_text(labels, size, NAMES))
    save(root / "data.yaml", f"train: /kaggle/input/tea/images/train\nval: val.txt\nnames: {NAMES}")
    save(root / "val.txt", "\n".join(f"D:\\茶\\images\\val\\{x}.JPG" for x in content["val"]))


def label_img(root, content):
    for split, stem, size, labels in photos(content, lambda split: root / split):
        save(root / split / f"{stem}.txt", yolo_text(labels, size, order_in(split)))
        save(root / split / "classes.txt", "\n".join(order_in(split)))


def make_sense(root, content):
    for split, stem, size, labels in photos(content, lambda split: root / split / "photos"):
        save(root / split / "labels" / f"{stem}.txt", yolo_text(labels, size, NAMES))
        save(root / split / "labels" / "labels.txt", "\n".join(NAMES))


def label_img_in_both_modes(root, content):
    label_img(root, content)
    for split, images in content.items():
        stem, (size, labels) = list(images.items())[-1]
        (root / split / f"{stem}.txt").unlink()
        save(root / split / f"{stem}.xml", voc_text(labels, size))


def voc(root, content):
    # VOC keeps all photos in one folder, so the lists must tell the splits' namesakes apart.
    for split, stem, size, labels in photos(content, lambda split: root / "JPEGImages" / split):
        save(root / "Annotations" / split / f"{stem}.xml", voc_text(labels, size))
        save(root / "ImageSets/Main" / f"{split}.txt", "\n".join(content[split]))
        write_photo(root / "SegmentationClass" / f"{stem}.png")


def coco(root, content):
    for split, *_ in photos(content, lambda split: root / f"{split}2017"):
        text = json.dumps(coco_content(content[split], order_in(split)))
        save(root / "annotations" / f"instances_{split}2017.json", text)
    save(root / "annotations/captions_val2017.json", '{"images": [], "annotations": []}')


def roboflow_coco(root, content):
    for split, *_ in photos(content, lambda split: root / split):
        text = json.dumps(coco_content(content[split], order_in(split), "C:\\export\\"))
        save(root / split / "_annotations.coco.json", text)


def coco_through_yaml(root, content):
    coco(root, content)
    save(root / "data.yaml", "\n".join(f"{x}: annotations/instances_{x}2017.json" for x in content))


def visdrone(root, content):
    for split, stem, _, labels in photos(content, lambda x: root / f"VisDrone2019-DET-{x}/images"):
        rows = [
            f"{x1},{y1},{x2 - x1},{y2 - y1},1,{VISDRONE_CATEGORY[name]},0,0,"
            for name, x1, y1, x2, y2 in labels
        ]
        rows += ["1,1,20,20,0,0,0,0", "5,5,9,9,0,11,0,0"]
        save(root / f"VisDrone2019-DET-{split}/annotations/{stem}.txt", "\n".join(rows))


WRITERS = [ultralytics, label_img, make_sense, label_img_in_both_modes, voc, visdrone]
WRITERS += [coco, roboflow_coco, coco_through_yaml]
