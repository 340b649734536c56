import shutil

import cv2
import numpy as np
import pytest

from teabud_mm.annotations import derive, read_dataset
from teabud_mm.annotations.holdout import assign_groups
from teabud_mm.annotations.split import split_dataset
from teabud_mm.annotations.synthetic import write_synthetic_set
from teabud_mm.cli import main
from teabud_mm.errors import UserError
from teabud_mm.instances import Instances
from tests.annotations import writers
from tests.helpers import snapshot, write_photo


def sides(out):
    splits = read_dataset(out, splits=None).splits
    return {image.path.stem: split for split, images in splits.items() for image in images}


@pytest.fixture
def bushes(tmp_path):
    """Ten bushes with three plain photos each; no two files are alike."""
    for bush, shot in np.ndindex(10, 3):
        path = tmp_path / f"set/images/bush{bush}_{shot}.png"
        write_photo(path, "0 .5 .5 .2 .2", colour=(bush, shot, 0))
    return tmp_path / "set"


@pytest.mark.parametrize("seed", range(20))
def test_dealing_keeps_to_the_ratios(seed):
    sizes = np.random.default_rng(seed).integers(1, 8, 150)
    ratios = dict(train=7, val=1, test=2)
    assigned = np.array(assign_groups(sizes.tolist(), ratios))
    for split, ratio in ratios.items():
        assert sizes[assigned == split].sum() == pytest.approx(sizes.sum() * ratio / 10, abs=12)


def test_the_seed_decides_and_the_source_is_untouched(bushes, tmp_path):
    before = snapshot(bushes)
    for name, seed in dict(a="1", b="1", c="2").items():
        assert (
            main(["split", str(bushes), str(tmp_path / name), "--ratios", "7:1:2", "--seed", seed])
            == 0
        )
    assert sides(tmp_path / "a") == sides(tmp_path / "b") != sides(tmp_path / "c")
    assert [list(sides(tmp_path / "a").values()).count(x) for x in ("train", "val", "test")] == [
        21,
        3,
        6,
    ]
    assert {x.name for x in (tmp_path / "a").glob("[!.]*")} == {
        "data.yaml",
        "train.txt",
        "val.txt",
        "test.txt",
    }
    assert snapshot(bushes) == before


@pytest.mark.parametrize(
    ("row", "header", "column"),
    [
        (None, None, None),
        ("bush{0}_{1}.png,{0}", "image,bush\n", None),
        ("bush{0}_{1};B {0}", "", None),
        ("{0}\t{1}\tbush{0}_{1}.png", "Bush\tShot\tFile\n", "bush"),
        ('D:\\old\\bush{0}_{1}.png,x,"a, {0}"', "\ufeffimage,camera,bush\r\n", "bush"),
    ],
)
def test_named_groups_stay_on_one_side(bushes, tmp_path, row, header, column):
    group_by = r"bush(\d+)_"
    if row:
        group_by = str(tmp_path / "groups.csv")
        (tmp_path / "groups.csv").write_text(
            header + "\n".join(row.format(*x) for x in np.ndindex(10, 3))
        )
    summary = split_dataset(str(bushes), tmp_path / "out", group_by=group_by, group_column=column)
    assert [counts["groups"] for counts in summary.values()] == [8, 2]
    assert len({(stem[:5], side) for stem, side in sides(tmp_path / "out").items()}) == 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(ratios=[1]), "two or three positive"),
        (dict(ratios=[8, 0]), "two or three positive"),
        (dict(group_by="bush[0-8]"), r"bush9_0\.png: .* gives it no group"),
        (dict(group_by="bush("), "not a regular expression"),
        (dict(group_by="bush"), r"1 group\(s\), too few"),
    ],
)
def test_bad_requests_write_nothing(bushes, tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        split_dataset(str(bushes), tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == [bushes]


def test_no_folder_in_use_is_written_to(bushes, tmp_path):
    with pytest.raises(UserError, match="inside the dataset's folder"):
        split_dataset(str(bushes), bushes / "split")
    with pytest.raises(UserError, match="not empty"):
        split_dataset(str(bushes), tmp_path)


@pytest.mark.parametrize("write", writers.WRITERS)
def test_a_split_of_any_format_has_the_same_labels(tmp_path, write):
    write(tmp_path / "set", writers.random_set(0))
    split_dataset(str(tmp_path / "set"), tmp_path / "out", ratios=(1, 1))
    source, result = (read_dataset(tmp_path / name) for name in ("set", "out"))
    assert result.classes == source.classes
    source_labels, labels = (
        {
            x.path: (x.objects.xyxy.tolist(), x.objects.class_id.tolist(), x.ignored.xyxy.tolist())
            for x in own.images
        }
        for own in (source, result)
    )
    assert labels == source_labels


def test_copies_stay_together_and_only_train_is_augmented(tmp_path):
    data = write_synthetic_set(tmp_path / "set", dict(train=10), 200).parent
    for image in sorted(data.glob("images/train/*")):
        cv2.imwrite(str(image.with_stem(f"z{image.stem}")), cv2.imread(str(image))[::-1])
        label = data / "labels/train" / f"{image.stem}.txt"
        shutil.copy(label, label.with_stem(f"z{image.stem}"))
    summary = split_dataset(str(data), tmp_path / "out", augment=True)
    assert summary == dict(
        train=dict(photos=16, groups=8, images=96), val=dict(photos=4, groups=2, images=4)
    )
    assert main(["check", str(tmp_path / "out"), "--work-dir", str(tmp_path / "check")]) == 0


@pytest.mark.parametrize("seed", range(4))
def test_tiles_and_variants_keep_boxes_on_their_pixels(tmp_path, seed):
    rng, sizes = np.random.default_rng(seed), {}
    for index in range(2):
        width, height = sizes[index] = rng.integers(200, 330, 2)
        pixels, boxes = np.full((height, width, 3), 20, np.uint8), []
        for column, row in np.ndindex(3, 3):
            x, y = np.array([column, row]) * 65 + rng.integers(4, 30, 2)
            boxes.append(("bud", x, y, x + rng.integers(12, 25), y + rng.integers(12, 25)))
            pixels[y : boxes[-1][4], x : boxes[-1][3]] = 190
        writers.save(tmp_path / f"set/{index}.xml", writers.voc_text(boxes, (width, height)))
        cv2.imwrite(str(tmp_path / f"set/{index}.png"), pixels)
    split_dataset(str(tmp_path / "set"), tmp_path / "out", augment=True, tile=128)

    labelled = read_dataset(tmp_path / "out")
    assert len(labelled.splits["train"]) >= 6 * 4
    for image in labelled.images:
        bright = cv2.imread(str(image.path), cv2.IMREAD_GRAYSCALE) > 80
        assert bright.shape == (128, 128)
        for x1, y1, x2, y2 in image.objects.xyxy.round().astype(int):
            assert bright[y1:y2, x1:x2].mean() > 0.95
            bright[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = False
        assert not bright[13:-13, 13:-13].any(), "only slivers at the edge may go unlabelled"


def test_tiles_cover_the_photo_and_keep_a_box_on_a_seam_whole():
    view = derive.View(
        "a", np.zeros((100, 250, 3)), Instances(np.array([[90.0, 10, 110, 30]]), np.zeros(1, int))
    )
    tiles = {tile.name: tile.objects.xyxy.tolist() for tile in derive.tiles(view, 100, 0.2)}
    assert tiles == dict(a_0_0=[[90, 10, 100, 30]], a_75_0=[[15, 10, 35, 30]], a_150_0=[])


def test_real_leaky_tea_is_split_without_a_leak(real_data, tmp_path):
    source = real_data / "tea_shoot_1280_raw"
    assert main(["split", str(source), str(tmp_path / "out"), "--seed", "4"]) == 0
    rows = {}
    for stem, side in sides(tmp_path / "out").items():
        *frame, _, top, _, _ = stem.partition("_jpg")[0].split("_")
        rows.setdefault((*frame, top), set()).add(side)
    assert len(rows) == 8
    assert all(len(own) == 1 for own in rows.values())
