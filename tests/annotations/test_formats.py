import json
import os
import time

import numpy as np
import pytest

from teabud_mm.annotations import label_cache, read_dataset
from teabud_mm.annotations.formats.visdrone import parse_visdrone
from teabud_mm.errors import DataError, UserError
from tests.annotations import writers
from tests.annotations.writers import as_content, coco_content, random_set, save, voc_text
from tests.helpers import snapshot, write_photo


def read_train(root):
    return read_dataset(root, ["train"], divide=False).splits["train"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write", writers.WRITERS)
def test_every_format_reads_back_the_same(tmp_path, write, seed):
    root, content = tmp_path / "茶 园", random_set(seed)
    write(root, content)
    for folder in [x for x in root.rglob("*") if x.is_dir()]:
        for junk in (".DS_Store", "._芽 1.v1.JPG", "._芽 1.v1.txt", "._a.json", "Thumbs.db"):
            (folder / junk).write_bytes(b"\0\5\26\7")
    before = snapshot(root)
    assert as_content(read_dataset(root)) == content
    assert snapshot(root) == before


@pytest.mark.parametrize("write", writers.WRITERS)
def test_remembered_labels_are_the_same_and_follow_changes(tmp_path, write, monkeypatch):
    monkeypatch.setattr(label_cache, "SETTLE_SECONDS", 0)
    write(tmp_path, random_set(0))
    time.sleep(0.02)
    first = read_dataset(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(label_cache, "load_dataset", None)
        again = read_dataset(tmp_path)
    assert (as_content(again), again.classes, again.notes) == (
        random_set(0),
        first.classes,
        first.notes,
    )
    for ours, expected in zip(again.images, first.images, strict=True):
        np.testing.assert_array_equal(ours.ignored.xyxy, expected.ignored.xyxy)
    assert read_dataset(tmp_path, single_class=True).classes == ("object",)
    write(tmp_path, random_set(1))
    assert as_content(read_dataset(tmp_path)) == random_set(1)


def test_a_damaged_label_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setattr(label_cache, "SETTLE_SECONDS", -1)
    monkeypatch.setenv("TEABUD_CACHE_DIR", str(tmp_path / "cache"))
    writers.voc(tmp_path / "set", random_set(0))
    read_dataset(tmp_path / "set")
    (entry,) = tmp_path.glob("cache/labels/*.msgpack")
    os.truncate(entry, 200)
    assert as_content(read_dataset(tmp_path / "set")) == random_set(0)
    assert entry.stat().st_size > 200


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("golden_bud", dict(train=70, val=10, test=20)),
        ("wyteabud", dict(train=80, val=20)),
        ("kaggle_tea_buds", dict(train=80, val=10, test=10)),
        ("lmtb_public", dict(train=70, val=20, test=10)),
    ],
)
def test_a_named_dataset_is_divided_as_in_its_paper(tmp_path, monkeypatch, name, sizes):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=f"no data at .*data/{name}"):
        read_dataset(name)
    for index in range(100):
        write_photo(tmp_path / "data" / name / f"{index:02d}.jpg", "0 .5 .5 .2 .2")
    splits = read_dataset(name, splits=None).splits
    assert {split: len(images) for split, images in splits.items()} == sizes


def test_a_named_dataset_keeps_its_own_splits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writers.visdrone(tmp_path / "data/visdrone", random_set(0))
    write_photo(tmp_path / "data/visdrone/VisDrone2019-DET-test-challenge/images/a.jpg")
    labelled = read_dataset("visdrone", splits=None)
    assert as_content(labelled) == random_set(0)
    assert len(labelled.classes) == 10
    assert labelled.images[0].ignored.xyxy.round().tolist() == [[1, 1, 21, 21]]


def test_difficult_objects_and_crowds_are_not_objects(tmp_path):
    boxes = [("bud", 2, 2, 10, 10)]
    write_photo(tmp_path / "voc/a.JPG"), write_photo(tmp_path / "voc/b.JPG")
    save(tmp_path / "voc/a.xml", voc_text(boxes, (40, 20), "<difficult>1</difficult>"))
    save(tmp_path / "voc/b.xml", voc_text(boxes, (0, 0)))
    content = coco_content(dict(a=((40, 20), boxes), b=((40, 20), boxes)), ["bud"])
    content["annotations"][0]["iscrowd"] = 1
    save(tmp_path / "voc/coco.json", json.dumps(content))
    for source in (tmp_path / "voc", tmp_path / "voc/coco.json"):
        counts = [
            (len(image.objects.xyxy), len(image.ignored.xyxy)) for image in read_train(source)
        ]
        assert counts == [(0, 1), (1, 0)]


@pytest.mark.parametrize("gap", [",", ", ", "\t", " "])
def test_visdrone_rows_as_people_save_them(tmp_path, gap):
    write_photo(tmp_path / "a.jpg", gap.join(["2", "3.0", "1e1", "5", "1", "4.0", "0", "0"]) + ",")
    assert read_train(tmp_path)[0].objects.xyxy.round(3).tolist() == [[2, 3, 12, 8]]


def test_names_that_look_the_same_are_one_class(tmp_path):
    for stem, name in dict(a="th\u00e9 vert", b=" the\u0301\u00a0vert").items():
        label = write_photo(tmp_path / f"{stem}.jpg").with_suffix(".xml")
        save(label, voc_text([(name, 1, 1, 9, 9)], (40, 20)))
    assert read_dataset(tmp_path).classes == ("th\u00e9 vert",)


def test_labels_follow_a_photo_that_was_resized(tmp_path):
    save(
        write_photo(tmp_path / "a.jpg").with_suffix(".xml"),
        voc_text([("bud", 100, 50, 200, 100)], (400, 200)),
    )
    assert read_train(tmp_path)[0].objects.xyxy.tolist() == [[10, 5, 20, 10]]


LAUGHS = (
    '<?xml version="1.0"?>\n<!DOCTYPE a [\n<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;">]><a>&b;</a>'
)
GOOD = ("bud", 1, 1, 9, 9)


@pytest.mark.parametrize(
    ("suffix", "text", "fault"),
    [
        ("xml", LAUGHS, "3: declares xml entities"),
        ("xml", voc_text([GOOD], (40, 20))[:-20], "4: not valid xml"),
        ("xml", "", "1: not valid xml"),
        ("xml", "<annotations/>", "1: not Pascal VOC"),
        ("xml", voc_text([GOOD], (20, 40)), "3: the labels are for 20x40.*EXIF"),
        ("xml", voc_text([GOOD, ("bud", "1,5", 1, 9, 9)], (40, 20)), "5: 1,5 has a decimal comma"),
        ("xml", voc_text([("bud", 90, 1, 99, 9)], (40, 20)), "4: .*outside the image"),
        ("xml", voc_text([("", 1, 1, 9, 9)], (40, 20)), "4: an object needs a <name>"),
        ("txt", "1,1,5,5,1,4,0,0\n1,1,5,5,1,12,0,0", "2: the category 12"),
        ("txt", "1,1,5,5,1,4,0,0\n1,1,5,5,1,4", "2: 6 value"),
    ],
)
def test_faults_name_file_line_and_cause(tmp_path, suffix, text, fault):
    save(write_photo(tmp_path / "a.jpg").with_suffix(f".{suffix}"), text)
    with pytest.raises(DataError, match=rf"a\.{suffix}:{fault}"):
        read_train(tmp_path)


@pytest.mark.parametrize(
    ("table", "change", "fault"),
    [
        ("annotations", dict(category_id=99), "annotation 0: there is no category 99"),
        ("annotations", dict(bbox=[1, 2, 3]), "annotation 0: `bbox`"),
        ("annotations", dict(bbox=[0.1, 0.2, 0.3, 0.3]), "annotation 0: .*takes pixels"),
        ("annotations", dict(bbox=[1, None, 3, 4]), "annotation 0: 'None' is not a number"),
        ("annotations", dict(image_id=5), "missing image 5"),
        ("images", dict(file_name="gone.jpg"), "image 0: there is no image gone.jpg"),
        ("images", dict(width=20, height=40), "image 0: the labels are for 20x40"),
        ("categories", dict(id=1), "same id"),
    ],
)
def test_coco_faults_name_the_entry(tmp_path, table, change, fault):
    write_photo(tmp_path / "a.JPG")
    content = coco_content(dict(a=((40, 20), [GOOD])), ["bud"])
    content[table][0].update(change)
    save(tmp_path / "labels.json", json.dumps(content))
    with pytest.raises(DataError, match=rf"labels\.json.*{fault}"):
        read_train(tmp_path)


def test_names_must_be_known(tmp_path):
    write_photo(tmp_path / "a.jpg", "0 .5 .5 .2 .2")
    save(write_photo(tmp_path / "b.jpg").with_suffix(".xml"), voc_text([GOOD], (40, 20)))
    with pytest.raises(DataError, match="bare class ids"):
        read_train(tmp_path)
    save(tmp_path / "data.yaml", "names: [Bud]")
    with pytest.raises(DataError, match=r"b\.xml: the class 'bud' is not among"):
        read_train(tmp_path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_truncated_image_is_listed_with_the_label_faults(tmp_path, suffix):
    cut = write_photo(tmp_path / f"a.{suffix}", "0 .5 .5 .2 .2", size_wh=(900, 900))
    os.truncate(cut, cut.stat().st_size * 3 // 4)
    whole = write_photo(tmp_path / "b.jpg", "0 50 50 20 20")
    whole.write_bytes(whole.read_bytes() + b"a phone's trailer")
    with pytest.raises(DataError) as error:
        read_train(tmp_path)
    assert [fault.split(":")[0] for fault in error.value.faults] == [
        str(cut),
        str(tmp_path / "b.txt"),
    ]


def test_labels_without_an_image_are_mentioned(tmp_path):
    write_photo(tmp_path / "images/a.jpg", "0 .5 .5 .2 .2")
    (tmp_path / "labels/deleted.txt").write_text("0 .5 .5 .2 .2")
    assert "deleted.txt, have no image" in read_dataset(tmp_path, None, divide=False).notes[0]


def test_real_pears_are_the_same_in_yolo_and_coco(real_data):
    yolo, coco = (
        read_dataset(real_data / "pear640" / x).images for x in ("by_photo.yaml", "data/data.json")
    )
    by_path = {image.path: image for image in coco}
    assert len(by_path) == len(yolo) == 712
    for image in yolo:
        np.testing.assert_allclose(by_path[image.path].objects.xyxy, image.objects.xyxy, atol=0.01)


def test_real_phone_photos_in_coco(real_data):
    labelled = read_dataset(real_data / "tea_hires_exif")
    assert set(labelled.classes) == {"good", "bad", "more_than_two"}
    assert (len(labelled.images), sum(len(image.objects.xyxy) for image in labelled.images)) == (
        4,
        60,
    )


def test_real_visdrone(real_data):
    root = real_data / "visdrone"
    labelled = read_dataset(root, splits=None)
    assert [len(images) for images in labelled.splits.values()] == [35, 2, 1]
    rows = [
        row.split(",")
        for file in root.glob("Vis*/annotations/*")
        for row in file.read_text().split()
    ]
    others = sum(row[5] == "11" for row in rows)
    assert (
        sum(len(x.objects.xyxy) + len(x.ignored.xyxy) for x in labelled.images) + others
        == len(rows)
        == 2460
    )

    def labels(folder):
        files = (root / "annotations_only" / folder).glob("*.txt")
        return [parse_visdrone(x, x.read_text(), (2000, 1500)) for x in files]

    ignored = np.concatenate([x.ignored for x in labels("val")])
    assert ((~ignored).sum(), ignored.sum()) == (38_759, 1_378)
    assert sum((x.boxes.wh == 0).any(1).sum() for x in labels("train_oddities")) == 3
