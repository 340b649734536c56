from pathlib import Path

import numpy as np
import pytest

from teabud_mm.annotations import read_dataset
from teabud_mm.annotations.holdout import hold_out
from teabud_mm.errors import DataError, UserError
from tests.helpers import write_photo

BOX = "0 0.5 0.5 0.5 0.5"
TWO_BOXES = f"{BOX}\n1 0.25 0.25 0.1 0.2\n"


def write_set(root, label=TWO_BOXES, yaml="names: [bud, leaf]"):
    write_photo(root / "images/train/a.jpg", label)
    write_photo(root / "images/val/b.jpg", BOX)
    (root / "data.yaml").write_text(f"train: images/train\nval: images/val\n{yaml}\n", "utf-8")
    return root


def listed(labelled):
    return {split: [x.path.name for x in images] for split, images in labelled.splits.items()}


@pytest.mark.parametrize(
    "label",
    [
        TWO_BOXES,
        TWO_BOXES.rstrip(),
        TWO_BOXES.replace("\n", "\r\n"),
        TWO_BOXES.replace("\n", "\r"),
        TWO_BOXES.replace(" ", "\t"),
        TWO_BOXES.replace("\n", " ,\n\n"),
        "\ufeff" + TWO_BOXES,
        "0.0 5e-1 .5 0.50 5E-01\n  1.0  0.25 0.25 0.1 0.2",
        "0 .25 .5 .5 .25 .75 .5 .5 .75\n1 .2 .15 .3 .15 .3 .35",
        f"{BOX}\n{BOX}\n0 .5 .5 0 .1\n1 0.25 0.25 0.1 0.2",
    ],
)
def test_labels_as_people_save_them(tmp_path, label):
    (image,) = read_dataset(write_set(tmp_path, label)).splits["train"]
    np.testing.assert_allclose(image.objects.xyxy, [[10, 5, 30, 15], [8, 3, 12, 7]], atol=1e-5)
    assert image.objects.class_id.tolist() == [0, 1]


def test_a_box_a_little_past_the_edge_is_clipped(tmp_path):
    (image,) = read_dataset(write_set(tmp_path, "0 0.95 0.5 0.2 1.02")).splits["train"]
    assert image.objects.xyxy.tolist() == [[34, 0, 40, 20]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 20 10 8 8", "not pixels"),
        ("2 .5 .5 .1 .1", "out of range"),
        ("-1 .5 .5 .1 .1", "whole number"),
        ("0.5 .5 .5 .1 .1", "whole number"),
        ("bud .5 .5 .1 .1", "'bud' is not a number"),
        ("0 0,5 0,5 0,1 0,1", "decimal comma"),
        ("0,.5,.5,.1,.1", "separated by spaces"),
        ("0 .5 .5 .1", "4 value"),
        ("0 .95 .5 .5 .9 .1", "must come after it"),
        ("0 .5 nan .1 .1", "finite"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    with pytest.raises(DataError, match=rf"a\.txt:3: .*{cause}"):
        read_dataset(write_set(tmp_path, f"{BOX}\n\n{line}\n"))


def test_all_faults_come_in_one_pass(tmp_path):
    write_set(tmp_path, "x\ny")
    write_photo(tmp_path / "images/val/c.jpg", BOX.encode("utf-16"))
    (tmp_path / "images/val/d.jpg").write_text("no photo")
    with pytest.raises(DataError) as error:
        read_dataset(tmp_path)
    places = [Path(fault.split(": ")[0]).name for fault in error.value.faults]
    assert places == ["a.txt:1", "a.txt:2", "c.txt:1", "d.jpg"]


@pytest.mark.parametrize(
    ("train", "val"),
    [("images/train", "images/val"), ("train/images", "valid/images"), ("Train", "Validation")],
)
def test_folders_without_a_yaml(tmp_path, train, val):
    root = tmp_path / "images" / "茶 芽 [1]"
    for folder, name in ((train, "a.1.JPG"), (val, "b.png")):
        write_photo(root / folder / name)
        labels = root / folder.replace("images", "labels")
        labels.mkdir(parents=True, exist_ok=True)
        (labels / name).with_suffix(".txt").write_text(TWO_BOXES)
    write_photo(root / train / "unlabelled.jpg")
    (root / train / "._a.1.JPG").write_text("junk")
    (root / "classes.txt").write_text("芽\r\nold leaf\r\n\r\n", "utf-8-sig")
    labelled = read_dataset(root)
    assert listed(labelled) == dict(train=["a.1.JPG", "unlabelled.jpg"], val=["b.png"])
    assert [len(image.objects.xyxy) for image in labelled.splits["train"]] == [2, 0]
    assert labelled.classes == ("芽", "old leaf")
    assert labelled.folders == {root}


@pytest.mark.parametrize("folder", ["", "images"])
def test_an_unsplit_folder_holds_out_a_fifth(tmp_path, folder):
    for index in range(10):
        write_photo(tmp_path / folder / f"{index}.jpg", TWO_BOXES)
        write_photo(tmp_path / folder / f"background_{index}.jpg", "" if index % 2 else None)
    labelled = read_dataset(tmp_path, unlabelled="background")
    assert listed(labelled)["val"][:2] == ["8.jpg", "9.jpg"]
    assert len(labelled.splits["train"]) == 8
    assert labelled.classes == ("0", "1")
    assert listed(read_dataset(tmp_path, ["val"], unlabelled="background")) == dict(
        val=listed(labelled)["val"]
    )


@pytest.mark.parametrize("count", [2, 3, 4, 5, 7, 11, 49, 199, 200, 1234])
def test_hold_out_loses_nothing_and_leaves_no_side_empty(count):
    names = [Path(f"IMG_{index:04d}.jpg") for index in range(count)]
    train, val = hold_out(names, lambda path: True, dict(train=8, val=2)).values()
    assert sorted(train + val) == names
    assert train
    assert 0.1 <= len(val) / count <= (0.5 if count < 10 else 0.31)


def test_hold_out_keeps_the_tiles_of_a_real_photo_together(real_data):
    splits = read_dataset(real_data / "pear640/data").splits
    train, val = ([image.path for image in splits[name]] for name in ("train", "val"))
    train_photos, val_photos = ({p.name.rpartition("_")[0] for p in side} for side in (train, val))
    assert not train_photos & val_photos
    assert 0.15 < len(val) / 712 < 0.25


@pytest.mark.parametrize(
    "yaml",
    [
        "train: ../images/train\nval: ../images/val\ntest: ../test/images",
        "path: .\ntrain: [images/train]\nval: val.txt\ntest:",
        "path: set\ntrain: images\\train\nvalid: ./images/val/",
        "path: /moved/from/another/machine\ntrain: images/train\nval: images/val",
    ],
)
def test_paths_of_a_yaml(tmp_path, yaml):
    write_photo(tmp_path / "images/train/other_export.jpg", BOX)
    root = write_set(tmp_path / "set")
    (root / "val.txt").write_text("./images/val/b.jpg\r\n\r\n")
    (root / "data.yaml").write_text(yaml)
    assert listed(read_dataset(root / "data.yaml")) == dict(train=["a.jpg"], val=["b.jpg"])


@pytest.mark.parametrize("names", ["names: [no, 01]", "nc: 2\nnames:\n  1: '01'\n  0: no"])
def test_class_names_stay_text(tmp_path, names):
    assert read_dataset(write_set(tmp_path, yaml=names)).classes == ("no", "01")


@pytest.mark.parametrize(
    ("yaml", "cause"),
    [
        ("nc: 3\nnames: [a, b]", "`nc`"),
        ("nc: 1", r"a\.txt:2: the class id 1 is out of range"),
        ("nc: many", "`nc` must be a number"),
        ("names: [a, a]", "2 times"),
        ("names: {0: a, 2: b}", "without a gap"),
        ("names: a b", "must be a list"),
        ("names: [a, b", r"data\.yaml:\d: not valid YAML"),
        ("val: images/train", r"data\.yaml:3: .*val is set twice"),
    ],
)
def test_a_bad_yaml_is_explained(tmp_path, yaml, cause):
    with pytest.raises(DataError, match=cause):
        read_dataset(write_set(tmp_path, yaml=yaml))


def test_a_yaml_of_names_alone_names_the_classes_of_its_folder(tmp_path):
    (write_set(tmp_path) / "data.yaml").write_text("names: [bud, leaf]")
    labelled = read_dataset(tmp_path)
    assert listed(labelled) == dict(train=["a.jpg"], val=["b.jpg"])
    assert labelled.classes == ("bud", "leaf")


def test_missing_things_are_named(tmp_path):
    with pytest.raises(UserError, match=r"--data.*teabud demo"):
        read_dataset(tmp_path / "nowhere")
    with pytest.raises(UserError, match="holds no images"):
        read_dataset(tmp_path)
    with pytest.raises(UserError, match=r"train split has no labels.*a\.txt"):
        read_dataset(write_set(tmp_path, label=None))
    with pytest.raises(UserError, match="no images in a test split"):
        read_dataset(tmp_path, ["test"])
    (tmp_path / "data.yaml").write_text("train: list.txt\nval: images/val")
    (tmp_path / "list.txt").write_text("images/train/a.jpg\nimages/train/gone.jpg")
    with pytest.raises(DataError, match=r"list\.txt:2: there is no image images/train/gone\.jpg"):
        read_dataset(tmp_path)


def test_classes_are_matched_by_name_or_merged(tmp_path):
    write_set(tmp_path)

    def read(**options):
        labelled = read_dataset(tmp_path, **options)
        return labelled.classes, labelled.splits["train"][0].objects.class_id.tolist()

    assert read(classes=["leaf", "stem", "bud"]) == (("leaf", "stem", "bud"), [2, 0])
    assert read(single_class=True) == (("object",), [0, 0])
    assert read(single_class=True, classes=["shoot"]) == (("shoot",), [0, 0])
    with pytest.raises(UserError, match=r"labels \['leaf'\].*--single-class"):
        read(classes=["bud"])
    with pytest.raises(UserError, match="does not suit a model of 2 classes"):
        read(single_class=True, classes=["bud", "leaf"])


@pytest.mark.parametrize(
    ("data", "images", "boxes"),
    [
        ("tea_shoot_800/by_frame.yaml", [134, 45], 3460 + 1082),
        ("tea_shoot_800", [143, 36], 4542),
        ("pear640", [566, 146], 8340 - 51),
    ],
)
def test_real_sets_load_as_they_lie(real_data, data, images, boxes):
    splits = read_dataset(real_data / data).splits.values()
    assert [len(split) for split in splits] == images
    assert sum(len(image.objects.xyxy) for split in splits for image in split) == boxes
