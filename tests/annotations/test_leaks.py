import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from teabud_mm.annotations import read_dataset
from teabud_mm.annotations.leaks import connected_groups, find_leaks
from teabud_mm.annotations.leaks.neighbours import near_pairs
from teabud_mm.annotations.leaks.seen import SeenPhotos
from teabud_mm.annotations.synthetic import draw_canopy
from teabud_mm.cli import main
from tests.annotations.alterations import ALTERATIONS


def write(path, pixels):
    cv2.imwrite(str(path), np.ascontiguousarray(pixels))
    return path


def pairs(findings):
    return {(Path(x.image).stem, Path(x.partner).stem) for x in findings}


def check(data, folder, capsys):
    status = main(["check", str(data), "--json", "--work-dir", str(folder)])
    return status, json.loads(capsys.readouterr().out)


def test_near_pairs_finds_planted_ones_and_no_others():
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(20_000, 256), dtype=np.uint8)
    bits[-100:] = bits[:100] ^ (rng.uniform(size=(100, 256)) < 0.02)
    low, high = near_pairs(np.packbits(bits, axis=1), key_bytes=4, max_distance=32)
    assert (low.tolist(), high.tolist()) == (list(range(100)), list(range(19_900, 20_000)))


def test_equal_rows_make_a_chain_and_not_a_clique():
    low, high = near_pairs(np.zeros((5000, 32), np.uint8), 4, 32)
    assert len(low) < 10_000
    assert set(connected_groups(5000, zip(low, high, strict=True))) == {0}


def test_connected_groups_by_hand():
    assert connected_groups(6, [(4, 5), (3, 1), (5, 3)]) == [0, 1, 2, 1, 1, 1]


@pytest.mark.parametrize("real", [False, True])
def test_every_altered_copy_is_traced_to_its_source(tmp_path, request, real):
    if real:
        images = read_dataset(request.getfixturevalue("real_data") / "pear640").splits["train"]
        sources = [cv2.imread(str(image.path)) for image in images[3::25]]
    else:
        sources = [draw_canopy(np.random.default_rng(seed), 480)[0] for seed in range(22)]
    train = [write(tmp_path / f"{n}.jpg", pixels) for n, pixels in enumerate(sources[:-2])]
    val = [write(tmp_path / f"fresh_{n}.jpg", pixels) for n, pixels in enumerate(sources[-2:])]
    for (name, alter), pixels in zip(ALTERATIONS.items(), sources, strict=False):
        val.append(write(tmp_path / f"{name}.jpg", alter(pixels)))
    val.append(shutil.copy(train[-1], tmp_path / "bytes.jpg"))

    report = find_leaks(dict(train=train, val=val))
    expected = {(name, str(n)) for n, name in enumerate(ALTERATIONS)} | {("bytes", train[-1].stem)}
    assert pairs(report.leaks) == expected
    kinds = {Path(leak.image).stem: leak.kind for leak in report.leaks}
    assert (kinds["bytes"], kinds["mirrored"], kinds["cropped"]) == (
        "byte copy",
        "altered copy",
        "overlapping crop",
    )
    seen = {path.stem for path in SeenPhotos.of(train).among(list(map(Path, val)))}
    assert seen >= {"bytes", "mirrored", "upside_down", "quarter_turn", "transposed", "compressed"}
    assert seen >= {"blurred", "noisy", "small", "stretched"}
    assert not seen & {"fresh_0", "fresh_1"}


def test_a_crop_leaks_through_every_copy_of_it(tmp_path):
    canopy = draw_canopy(np.random.default_rng(0), 700)[0]
    left, right = canopy[:400, :400], canopy[:400, 260:660]
    val = [write(tmp_path / "right.jpg", right), write(tmp_path / "turned.jpg", np.rot90(right))]
    report = find_leaks(dict(train=[write(tmp_path / "left.jpg", left[:, ::-1])], val=val))
    assert pairs(report.leaks) == {("right", "left"), ("turned", "left")}
    assert [leak.overlap for leak in report.leaks] == pytest.approx([0.35, 0.35], abs=0.02)
    assert report.distinct_images == 2


def test_a_shared_watermark_and_blank_or_tiny_images_are_no_leak(tmp_path):
    paths = [
        write(tmp_path / "blank.png", np.zeros((300, 300))),
        write(tmp_path / "thin.png", np.ones((2, 900))),
    ]
    for seed in range(2):
        pixels = np.full((400, 400, 3), 230, np.uint8)
        pixels[20:200, 200 * seed : 200 * seed + 180] = draw_canopy(
            np.random.default_rng(seed), 180
        )[0]
        cv2.putText(pixels, "Tea Lab 2025", (30, 350), 0, 1.4, (0, 0, 0), 3)
        paths.append(write(tmp_path / f"{seed}.png", pixels))
    assert find_leaks(dict(train=paths[::2], val=paths[1::2])).leaks == []


def test_check_lists_faults_and_goes_on(tiny_set, tmp_path, capsys):
    status, clean = check(tiny_set, tmp_path / "out", capsys)
    assert (status, clean["images"], clean["problems"], clean["leaks"]) == (0, 17, [], [])
    assert clean["classes"] == ["synthetic bud"]
    assert all((tmp_path / "out" / x).exists() for x in ("report.json", "sheet.jpg", "boxes.png"))

    data = shutil.copytree(tiny_set.parent, tmp_path / "data")
    (data / "labels/val/synthetic_0001.txt").write_text("0 50 50 10 10")
    (data / "labels/val/synthetic_0002.txt").write_text("0 .5 .5 .01 .5\n0 .5 .5 .013 .5")
    damaged = data / "images/test/synthetic_0000.jpg"
    damaged.write_bytes(damaged.read_bytes().replace(b"\xff\xc4", b"\xff\xc4\x00\x03\xff", 1))
    status, report = check(data, tmp_path / "out", capsys)
    assert status == 1
    assert sorted(Path(x.split(":")[0]).name for x in report["problems"]) == [
        damaged.name,
        "synthetic_0001.txt",
    ]
    assert report["small_boxes"]["count"] == 1
    assert main(["check", str(data), "--work-dir", str(tmp_path / "out")]) == 1
    assert "Faults: 2" in capsys.readouterr().out


def test_check_of_photos_without_labels_says_so(tmp_path, capsys):
    (tmp_path / "data").mkdir()
    write(tmp_path / "data/a.jpg", np.zeros((50, 50)))
    status, report = check(tmp_path / "data", tmp_path / "out", capsys)
    assert status == 1
    assert any("has no labels" in problem for problem in report["problems"])


def tile_place(path):
    frame, left, top = re.match(r"(.*)_(\d+)_(\d+)_\d+_\d+_jpg", Path(path).name).groups()
    return frame, int(left), int(top)


def test_real_copies_49_files_are_24_tiles(real_data, tmp_path, capsys):
    _, report = check(real_data / "tea_shoot_1280_raw", tmp_path, capsys)
    assert (report["images"], report["distinct_images"]) == (49, 24)
    assert all(len(set(map(tile_place, group))) == 1 for group in report["copies"])


def test_real_overlapping_tiles_are_named_with_their_partners(real_data, tmp_path, capsys):
    status, report = check(real_data / "tea_shoot_800/data.yaml", tmp_path, capsys)
    named = set()
    for leak in report["leaks"]:
        (frame, left, top), partner = tile_place(leak["image"]), tile_place(leak["partner"])
        assert partner[0] == frame
        if abs(partner[1] - left) == 1000 and partner[2] == top:
            assert leak["overlap"] == pytest.approx(0.22, abs=0.01)
            named.add(leak["image"])
    assert (status, len(named)) == (1, 32)


@pytest.mark.parametrize(
    ("data", "fixed_cameras"),
    [("tea_shoot_800/by_frame.yaml", True), ("pear640/by_photo.yaml", False)],
)
def test_real_clean_splits_have_no_leak(real_data, tmp_path, capsys, data, fixed_cameras):
    status, report = check(real_data / data, tmp_path, capsys)
    assert (status, report["leaks"]) == (0, [])
    assert bool(report["same_scene"]) == fixed_cameras


def test_copies_are_the_same_whether_or_not_they_share_a_split(tmp_path):
    sources = [draw_canopy(np.random.default_rng(seed), 400)[0] for seed in range(4)]
    originals = [write(tmp_path / f"{n}.jpg", pixels) for n, pixels in enumerate(sources)]
    # No hash of the whole picture finds a copy with its margin cut off.
    copies = [write(tmp_path / f"cut{n}.jpg", pixels[12:, 12:]) for n, pixels in enumerate(sources)]
    for splits in (dict(train=originals, val=copies), dict(train=copies + originals)):
        report = find_leaks(splits)
        assert report.distinct_images == 4
        assert sorted(map(sorted, report.copies)) == [
            [str(a), str(b)] for a, b in zip(originals, copies, strict=True)
        ]
