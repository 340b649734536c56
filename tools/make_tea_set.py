#!/usr/bin/env python
"""Make the tea set of our manual from a clone of github.com/csc926/tea_shoot_dataset.

    tools/make_tea_set.py tea_shoot_dataset tea

The repository has many flipped and turned copies of its tiles, and its own split leaks, since
neighbouring tiles overlap. This keeps one file of each tile, scales it to 800 px, and splits by
the camera's frame. It writes data.yaml, and new_camera.yaml, which leaves one camera out.
"""

import argparse
import shutil
from pathlib import Path

import cv2

from teabud_mm.annotations import LabelledImage, read_dataset
from teabud_mm.annotations.formats.yolo import format_yolo
from teabud_mm.errors import UserError
from teabud_mm.images.decoding import decode
from teabud_mm.outputs import new_folder, refuse_used_folder

SIDE, QUALITY = 800, 85
LEFT_OUT_CAMERA = ("NODE1", "014")  # One camera has both names.
VAL_FRAMES = (
    "014_2024_07_10-16_14_26",
    "153_2024_07_08-16_09_36",
    "NODE1_2024_06_24-16_12_59",
    "NODE1_2024_07_17-16_13_51",
    "NODE1_2024_07_24-08_17_11",
    "NODE1_2024_08_18-14_11_50",
    "NODE1_2024_10_08-16_10_05",
    "NODE1_2024_10_30-12_10_24",
    "PDS232054_2023_09_25-16_02_40",
    "PDS232054_2023_11_15-16_02_04",
)


def make_tea_set(clone: Path, out: Path) -> None:
    refuse_used_folder(out)
    labelled = read_dataset(clone, ["train", "val"])
    labelled.refuse_output(out, "name a folder outside it")
    tiles: dict[str, LabelledImage] = {}
    # Roboflow names a file after its tile, and adds a hash. The copy with most labels is kept.
    for image in sorted(labelled.images, key=lambda x: (-len(x.objects), x.name)):
        tiles.setdefault(image.name.partition("_jpg.rf.")[0], image)
    with new_folder(out, "tea") as draft:
        for kind in ("images", "labels"):
            (draft / kind).mkdir()
        for name, image in tiles.items():
            encoded = cv2.imencode(
                ".jpg", decode(image.path, SIDE), [cv2.IMWRITE_JPEG_QUALITY, QUALITY]
            )[1]
            (draft / "images" / f"{name}.jpg").write_bytes(encoded.data)
            (draft / "labels" / f"{name}.txt").write_text(format_yolo(image.objects, image.size_wh))
        for stem, held_out in (("data", VAL_FRAMES), ("new_camera", LEFT_OUT_CAMERA)):
            for split in ("train", "val"):
                names = sorted(x for x in tiles if x.startswith(held_out) == (split == "val"))
                (draft / f"{stem}_{split}.txt").write_text(
                    "".join(f"./images/{x}.jpg\n" for x in names)
                )
            lists = f"train: {stem}_train.txt\nval: {stem}_val.txt\n"
            (draft / f"{stem}.yaml").write_text(f"{lists}names: {list(labelled.classes)}\n")
        shutil.copyfile(clone / "LICENSE", draft / "LICENSE")
    print(f"{len(tiles)} tiles are in {out}. Train on them with --data {out} --single-class")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("clone", type=Path, help="the repository")
    parser.add_argument("out", type=Path, help="a new folder")
    try:
        make_tea_set(**vars(parser.parse_args()))
    except (UserError, OSError) as error:
        parser.error(str(error))
