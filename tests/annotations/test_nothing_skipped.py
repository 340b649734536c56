"""Every file that looks like a photo or a label is used, or named in a fault."""

import json
import os
import shutil
import time
from urllib.parse import quote

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from teabud_mm.annotations import label_cache, read_dataset
from teabud_mm.errors import DataError, UserError
from tests.annotations.writers import coco_content, save, voc_text
from tests.conftest import REAL_DATA
from tests.helpers import read_json, run, write_canopy, write_photo

CASES = sorted(REAL_DATA.parent.glob("label_cases/*/expected.json"))
ROW, BOX = "0 .5 .5 .5 .5", ("bud", 10, 5, 30, 15)
SIZE = (40, 20)


def boxes(root, **options):
    """For each photo's path below ``root``, its sorted rows of name and box."""
    labelled = read_dataset(root, None, divide=False, **options)
    return {
        os.path.relpath(x.path, root): sorted(
            (labelled.classes[index], *box)
            for index, box in zip(x.objects.class_id, x.objects.xyxy.round(1).tolist(), strict=True)
        )
        for x in labelled.images
    }


def lay(root, photos, files):
    for name in photos.split():
        write_photo(root / name)
    for name, content in {"classes.txt": "bud", **files}.items():
        if content is not None:
            save(root / name, content if isinstance(content, str) else json.dumps(content))
    return root


def coco(*stems, rows=(BOX,)):
    return coco_content(dict.fromkeys(stems, (SIZE, rows)), ["bud"])


def labelme(*shapes):
    keys = ("label", "shape_type", "points", "group_id")
    return dict(shapes=[dict(zip(keys, shape, strict=False)) for shape in shapes])


RECTANGLE = ("bud", "rectangle", [[30, 15], [10, 5]])


@pytest.mark.skipif(
    not CASES, reason="the label cases are absent; they lie beside TEABUD_TEST_DATA"
)
@pytest.mark.parametrize("file", CASES, ids=lambda file: file.parent.name)
def test_cases_from_real_tools(file):
    expected, data = read_json(file), file.with_name("data")
    options = dict(encoding="gbk") if "gbk" in file.parent.name and expected["may_refuse"] else {}
    if options or file.parent.name == "confidence_and_track":
        with pytest.raises(DataError, match="--encoding gbk" if options else "task: detect"):
            read_dataset(data)
        if not options:
            return
    found = boxes(data, **options)
    assert len(found) == len(expected["boxes_xyxy"])
    for end, rows in expected["boxes_xyxy"].items():
        (name,) = (name for name in found if f"/{name}".endswith(f"/{end}"))
        assert found[name] == sorted(map(tuple, rows))
    labelled = read_dataset(data, None, divide=False, **options)
    assert list(labelled.classes) == expected["classes"]
    for split, names in expected.get("splits", {}).items():
        assert sorted(image.name for image in labelled.splits[split]) == names


@pytest.mark.parametrize(
    "files",
    [
        {"IMG_芽.TXT": ROW},
        {"img_芽.JPG.txt": ROW},
        {f"labels/{quote('img_芽')}.txt": ROW},
        {"labels/0a1b2c3d-img_芽.txt": ROW},
        {"img_芽.json": labelme(RECTANGLE)},
        {"img_芽.txt": "", "img_芽.xml": voc_text([BOX], SIZE)},
        {"img_芽.txt": ROW, "img_芽.json": dict(exposure=3)},
        {"img_芽.txt": "0 .5 .5 -.5 .5"},
        {"img_芽.txt": f"{ROW} 0.93"},
        {"img_芽.txt": f"{ROW} 17"},
        {"img_芽.txt": f"{ROW} 0.93 17", "data.yaml": "Task: detect"},
        {"img_芽.xml": voc_text([("bud", 30, 15, 10, 5)], SIZE)},
        {"export/all.json": coco("../z", "../img_芽")},
        {"all.json": coco("z", "img_芽"), "img_芽.txt": "\n"},
    ],
)
def test_labels_that_used_to_go_unread(tmp_path, files):
    lay(tmp_path, "img_芽.JPG z.JPG", {"z.txt": ROW} | files)
    assert boxes(tmp_path) == {"img_芽.JPG": [BOX], "z.JPG": [BOX]}


@pytest.mark.parametrize(
    ("photos", "files", "fault"),
    [
        (
            "a.jpg",
            {"a.txt": ROW, "a.xml": voc_text([("bud", 1, 1, 9, 9)], SIZE)},
            r"a\.txt and .*a\.xml label a\.jpg differently",
        ),
        (
            "a.JPG",
            {"a.txt": ROW, "x.json": coco("a", rows=[BOX, ("bud", 1, 1, 9, 9)])},
            "differently.*`format`",
        ),
        ("a.jpg a.png", {"a.txt": ROW}, r"may belong to a\.jpg or a\.png"),
        ("day1/a.jpg day2/a.jpg", {"labels/a.txt": ROW}, "its namesake"),
        ("a.jpg b.jpg", {"a.txt": ROW, "b (1).txt": ROW}, r"b \(1\)\.txt: belongs to no photo"),
        (
            "a.jpg b.jpg",
            {"a.txt": ROW, "my boxes/b.xml": voc_text([BOX], SIZE)},
            r"b\.xml: belongs to no photo",
        ),
        ("a.jpg b.jpg", {"a.txt": ROW, "all.json": "{"}, r"all\.json:1: not valid json"),
        ("a.jpg b.gif", {"a.txt": ROW}, r"b\.gif: .gif pictures cannot be read"),
        (
            "train/a.jpg more/b.jpg",
            {"train/a.txt": ROW, "more/b.txt": ROW},
            r"b\.jpg: .* in no split",
        ),
        ("a.jpg", {"a.txt": ROW, "obj.names": "leaf\nbud"}, "list different classes"),
        (
            "a.jpg",
            {"a.txt": ROW, "classes.txt": "leaf\n芽", "data.yaml": "names: [bud, leaf]"},
            "'leaf' is class 0 here",
        ),
        (
            "a.jpg b.jpg",
            {"a.txt": ROW, "b.xml": voc_text([("Bud", 1, 1, 9, 9)], SIZE)},
            "Spell them alike",
        ),
        ("a.jpg", {"a.txt": "0 .7 .7 .2 .4 .7 .85"}, "kpt_shape"),
        ("a.jpg", {"a.txt": "0 .7 .7 .2 .4 .7 .85 .72 .6"}, "kpt_shape"),
        ("a.jpg", {"a.txt": "0 .7 .7 .2 .4 .7 .85 1 0 0 0"}, "kpt_shape"),
        ("a.jpg", {"a.txt": "0 .7 .7 .2 .4 .7 .85 2"}, "kpt_shape"),
        ("a.jpg", {"a.txt": "0 .7 .7 .2 .4 .9 31"}, "task: detect"),
        ("a.jpg", {"a.txt": f"{ROW} .5 .5", "data.yaml": "kpt_shape: [2, 3]"}, "asks for 11"),
        (
            "a.jpg",
            {"a.json": labelme(RECTANGLE, RECTANGLE, ("tip", "point", [[20, 9]]))},
            "lies in 2 boxes",
        ),
        ("a.jpg", {"a.json": labelme(*[("bud", "point", [[20, 9]])] * 2)}, "two points 'bud'"),
        ("a.jpg", {"a.json": labelme(("stem", "line", [[1, 1], [9, 9]]))}, "shape 1: a line"),
        (
            "a.jpg",
            {"a.json": labelme(("bud", "rectangle", [[1, None], [9, 9]]))},
            r"a\.json: .*points",
        ),
    ],
)
def test_what_is_in_doubt_is_named(tmp_path, photos, files, fault):
    with pytest.raises(DataError, match=fault):
        boxes(lay(tmp_path, photos, files))


def test_the_format_key_settles_a_disagreement(tmp_path):
    lay(
        tmp_path,
        "a.jpg",
        {"a.txt": "0 .1 .1 .1 .1", "a.json": labelme(RECTANGLE), "data.yaml": "format: labelme"},
    )
    assert boxes(tmp_path) == {"a.jpg": [BOX]}


def test_half_labelled_folders_need_the_users_word(tmp_path, capsys):
    names = [f"{day}/{n:02d}" for day, count in (("day1", 200), ("day2", 15)) for n in range(count)]
    lay(
        tmp_path / "set",
        " ".join(f"{x}.jpg" for x in names),
        {f"{x}.txt": ROW for x in names[5:203]},
    )
    with pytest.raises(DataError, match=r"1 fault.*\n.*day2: 12 of its 15 photos.*--unlabelled"):
        boxes(tmp_path / "set")
    assert len(boxes(tmp_path / "set", unlabelled="background")) == 215
    assert len(boxes(tmp_path / "set", unlabelled="skip")) == 198
    assert (
        run("convert", tmp_path / "set", tmp_path / "out", "--to", "coco", "--unlabelled", "skip")
        == 0
    )
    assert "left out 17 photos" in capsys.readouterr().out


@pytest.mark.parametrize(
    "files",
    [
        {"annotations/trainval.json": coco("a", "b"), "annotations/test.json": coco("c")},
        {
            "annotations/train_val.json": coco("a", "b"),
            "annotations/test.json": coco("c"),
            "annotations/all.json": coco(*"abc"),
        },
        {"annotations/test.json": coco("c"), "annotations/all.json": coco(*"abc")},
        {"ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/test.txt": "c"}
        | {f"Annotations/{x}.xml": voc_text([BOX], SIZE) for x in "abc"},
    ],
)
def test_test_photos_stay_out_of_trainval(tmp_path, files):
    splits = read_dataset(
        lay(tmp_path, "images/a.JPG images/b.JPG images/c.JPG", files), None
    ).splits
    assert [[image.name for image in own] for own in splits.values()] == [
        ["a.JPG"],
        ["b.JPG"],
        ["c.JPG"],
    ]


def test_one_encoding_setting_reaches_every_command(small_run, small_config, tmp_path, capsys):
    data = shutil.copytree(small_run / "data", tmp_path / "茶")
    (data / "data.yaml").unlink()
    (data / "classes.txt").write_text("嫩芽", "gbk")
    with pytest.raises(UserError, match=r"classes\.txt:1: not UTF-8.*`encoding`"):
        read_dataset(data)
    assert run("split", data, tmp_path / "split", "--encoding", "gbk") == 0
    assert read_dataset(tmp_path / "split").classes == ("嫩芽",)
    assert (
        run(
            "train",
            small_config,
            "--data",
            data,
            "--encoding",
            "gbk",
            "--work-dir",
            tmp_path / "run",
        )
        == 0
    )
    assert run("test", small_config, tmp_path / "run/best.pth") == 0
    assert list(read_json(tmp_path / "run/best_on_val/metrics.json")["per_class"]) == ["嫩芽"]
    assert run("check", data, "--encoding", "klingon", "--work-dir", tmp_path / "check") == 1
    assert "there is no encoding klingon" in capsys.readouterr().out


@pytest.mark.parametrize("suffix", ["heic", "avif"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_phone_formats_are_read_upright(tmp_path, suffix, orientation):
    from PIL import ImageOps

    from teabud_mm.images.decoding import decode

    stored = Image.open(write_canopy(tmp_path / "source.png", (96, 64)))
    exif = stored.getexif()
    exif[0x0112] = orientation
    path, upright = tmp_path / f"set/a.{suffix}", np.asarray(ImageOps.exif_transpose(stored))
    lay(path.parent, "", {"a.txt": ROW})
    if suffix == "heic":
        pillow_heif.from_bytes("RGB", stored.size, stored.tobytes()).save(
            path, exif=exif.tobytes(), quality=95
        )
    else:
        stored.save(path, exif=exif, quality=95)
    assert (
        read_dataset(path.parent, ["train"], divide=False).images[0].size_wh == upright.shape[1::-1]
    )
    assert np.abs(decode(path, 96)[..., ::-1] - upright.astype(int)).mean() < 8


@pytest.mark.parametrize("exif", [b"", b"II", b"II*\0\x08", b"MM\0*\xff\xff\xff\xff", b"junk" * 9])
def test_broken_exif_does_not_stop_a_photo(tmp_path, exif):
    lay(tmp_path, "", {"a.txt": ROW})
    Image.new("RGB", SIZE).save(tmp_path / "a.jpg", exif=b"Exif\0\0" + exif, dpi=(72, 72))
    assert boxes(tmp_path) == {"a.jpg": [BOX]}


def test_the_cache_notices_labels_that_appear_beside_the_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(label_cache, "SETTLE_SECONDS", 0)
    root = lay(tmp_path / "images", "a.jpg b.jpg", {"a.txt": ROW})
    save(tmp_path / "classes.txt", "bud")
    time.sleep(0.02)
    assert boxes(root)["b.jpg"] == []
    save(tmp_path / "labels/b.txt", ROW)
    assert boxes(root)["b.jpg"] == [BOX]
