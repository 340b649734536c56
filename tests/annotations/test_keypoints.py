"""Sets with points, written as each tool writes them and by our own writers, read back the same."""

import json
import math
from urllib.parse import quote

import numpy as np
import pytest
from pycocotools.coco import COCO

from benchmarks.inputs import random_boxes
from teabud_mm.annotations import read_dataset
from tests.annotations.writers import coco_content, save
from tests.helpers import read_json, run, write_photo

CLASSES, POINTS = ["bud", "芽"], ["tip", "cut"]


def random_set(seed, hidden=True):
    """For each stem: the size, and rows of class, box, and each point's x, y and visibility."""
    rng, content = np.random.default_rng(seed), {}
    for index, count in enumerate([0, 1, 4, 9]):
        size, rows = rng.integers(60, 200, 2), []
        for number, box in enumerate(random_boxes(rng, count, size, (6, 50)).round().tolist()):
            shown = rng.choice([0, 1, 2] if hidden else [0, 2], 2) if number else (2, 2)
            points = {
                name: (*rng.uniform(box[:2], box[2:]).round().tolist(), int(visibility))
                for name, visibility in zip(POINTS, shown, strict=True)
                if visibility
            }
            rows.append((CLASSES[number % 2], box, points))
        content[f"茶 {index}"] = (tuple(size.tolist()), rows)
    return content


def read_back(root):
    labelled, content = read_dataset(root, None, divide=False), {}
    for image in labelled.images:
        columns = (
            image.objects.class_id,
            image.objects.xyxy.round(1),
            image.objects.keypoints.round(1),
        )
        content[image.path.stem] = (
            image.size_wh,
            [
                (
                    labelled.classes[index],
                    box,
                    {
                        name: tuple(x)
                        for name, x in zip(labelled.point_names, own, strict=True)
                        if x[2]
                    },
                )
                for index, box, own in zip(*(column.tolist() for column in columns), strict=True)
            ],
        )
    return content


def yolo_pose(root, content):
    save(root / "data.yaml", f"names: {CLASSES}\nkpt_shape: [2, 3]\nkpt_names: {POINTS}")
    for stem, ((width, height), rows) in content.items():
        lines = []
        for name, (x1, y1, x2, y2), points in rows:
            values = [
                (x1 + x2) / 2 / width,
                (y1 + y2) / 2 / height,
                (x2 - x1) / width,
                (y2 - y1) / height,
            ]
            for x, y, visibility in (points.get(x, (0, 0, 0)) for x in POINTS):
                values += [x / width, y / height, visibility]
            lines.append(" ".join(map(str, [CLASSES.index(name), *values])))
        save(root / f"{stem}.txt", "\n".join(lines))


def coco(root, content):
    boxes = {
        x: (size, [(name, *box) for name, box, _ in rows]) for x, (size, rows) in content.items()
    }
    file = coco_content(boxes, CLASSES)
    for category in file["categories"]:
        category["keypoints"] = POINTS
    rows = [row for _, own in content.values() for row in own]
    for annotation, (_, _, points) in zip(file["annotations"], rows, strict=True):
        annotation["keypoints"] = [x for name in POINTS for x in points.get(name, (0, 0, 0))]
    save(root / "person_keypoints.json", json.dumps(file))


def x_anylabeling(root, content):
    """Its rectangles have four corners. The points come first, and in no fixed order."""
    for stem, ((width, height), rows) in content.items():
        shapes = []
        for group, (name, (x1, y1, x2, y2), points) in enumerate(rows):
            corners = [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]
            shapes.append(dict(label=name, points=corners, group_id=group, shape_type="rectangle"))
            for label, (x, y, visibility) in points.items():
                point = dict(label=label, points=[[x, y]], difficult=visibility == 1)
                shapes.insert(0, dict(point, group_id=group, shape_type="point"))
        save(
            root / f"{stem}.json",
            json.dumps(dict(shapes=shapes, imageWidth=width, imageHeight=height)),
        )


def cvat(root, content):
    lines = ["<annotations>"]
    for stem, ((width, height), rows) in content.items():
        lines.append(
            f'<image name="{stem}.JPG" width="{width}" height="{height}"><tag label="wet"/>'
        )
        for group, (name, (x1, y1, x2, y2), points) in enumerate(rows, 1):
            corners = f'xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"'
            lines.append(f'<box label="{name}" {corners} group_id="{group}"/>')
            lines.append(f'<skeleton label="shoot" group_id="{group}">')
            for label in POINTS:
                x, y, visibility = points.get(label, (3, 3, 0))
                flags = f'outside="{visibility == 0:d}" occluded="{visibility == 1:d}"'
                lines.append(f'<points label="{label}" {flags} points="{x},{y}"/>')
            lines.append("</skeleton>")
        lines.append("</image>")
    save(root / "annotations.xml", "\n".join([*lines, "</annotations>"]))


def label_studio(root, content):
    tasks = []
    for stem, ((width, height), rows) in content.items():
        size, result = dict(original_width=width, original_height=height), [dict(type="choices")]
        for number, (name, box, points) in enumerate(rows):
            x1, y1, x2, y2 = (
                100 * x / side for x, side in zip(box, (width, height) * 2, strict=True)
            )
            value = dict(x=x1, y=y1, width=x2 - x1, height=y2 - y1, rectanglelabels=[name])
            result.append(dict(size, id=f"r{number}", type="rectanglelabels", value=value))
            for label, (x, y, _) in points.items():
                value = dict(
                    x=100 * x / width, y=100 * y / height, width=0.3, keypointlabels=[label]
                )
                result.append(dict(size, parentID=f"r{number}", type="keypointlabels", value=value))
        annotations = [dict(result=[], was_cancelled=True), dict(result=result)]
        image = f"/data/upload/3/1f2e3d4c-{quote(stem.replace(' ', '_'))}.JPG"
        tasks.append(dict(id=len(tasks), data=dict(image=image), annotations=annotations))
    save(root / "project-3-at-2026-04-01.json", json.dumps(tasks))


def written(root, write, seed):
    content = random_set(seed, hidden=write is not label_studio)
    for stem, (size, _) in content.items():
        write_photo(root / f"{stem}.JPG", size_wh=size)
    write(root, content)
    return content


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write", [yolo_pose, coco, x_anylabeling, cvat, label_studio])
def test_each_tools_points_survive_reading_splitting_and_converting(tmp_path, write, seed):
    content = written(tmp_path / "set", write, seed)
    assert read_back(tmp_path / "set") == content
    assert run("split", tmp_path / "set", tmp_path / "split") == 0
    assert read_back(tmp_path / "split") == content
    for kind in ("coco", "yolo", "labelme"):
        assert run("convert", tmp_path / "split", tmp_path / kind, "--to", kind) == 0
        assert read_back(tmp_path / kind) == content
        assert list(read_dataset(tmp_path / kind).splits) == ["train", "val"]


def test_flipped_variants_move_their_points(tmp_path):
    content = written(tmp_path / "set", x_anylabeling, 0)
    assert run("split", tmp_path / "set", tmp_path / "out", "--augment") == 0
    flipped = {
        x[7:-6]: own for x, own in read_back(tmp_path / "out").items() if x.endswith("hflip")
    }
    assert any(rows for _, rows in flipped.values())
    for stem, ((width, _), rows) in flipped.items():
        back = [{name: (width - x, y, v) for name, (x, y, v) in row[2].items()} for row in rows]
        assert back == [row[2] for row in content[stem][1]]


def test_pycocotools_reads_what_convert_writes(tmp_path):
    content = written(tmp_path / "set", cvat, 1)
    assert run("convert", tmp_path / "set", tmp_path / "out", "--to", "coco") == 0
    file = COCO(tmp_path / "out/train.json")
    for image_id, (stem, (_, rows)) in enumerate(content.items(), 1):
        assert file.imgs[image_id]["file_name"].endswith(f"/set/{stem}.JPG")
        assert [x["num_keypoints"] for x in file.imgToAnns[image_id]] == [
            len(row[2]) for row in rows
        ]


TURNED = 20 * math.cos(math.pi / 6) + 10 * math.sin(math.pi / 6), 10 * math.cos(math.pi / 6) + 10


def cvat_file(shape):
    return "x.xml", f'<annotations><image name="a.jpg"><{shape} label="bud"/></image></annotations>'


def studio_file(kind, **value):
    region = dict(type=f"{kind}labels", value={**value, f"{kind}labels": ["bud"]})
    return "x.json", json.dumps(
        [dict(data=dict(img="/data/local-files/?d=a.jpg"), annotations=[dict(result=[region])])]
    )


def labelme_file(*shapes):
    return "a.json", json.dumps(
        dict(shapes=[dict(label="bud", shape_type=x, points=y, group_id=1) for x, y in shapes])
    )


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (
            cvat_file('box xtl="40" ytl="20" xbr="60" ybr="30" rotation="30"'),
            np.r_[-np.array(TURNED), TURNED] / 2 + (50, 25) * 2,
        ),
        (cvat_file('ellipse cx="50" cy="25" rx="20" ry="5" rotation="90"'), [45, 5, 55, 45]),
        (cvat_file('polygon points="10,5;30,9;20,15"'), [10, 5, 30, 15]),
        (cvat_file('mask rle="0, 200" left="10" top="5" width="20" height="10"'), [10, 5, 30, 15]),
        # Label Studio turns a rectangle clockwise about its first corner.
        (studio_file("rectangle", x=50, y=20, width=20, height=10, rotation=90), [45, 10, 50, 30]),
        (studio_file("polygon", points=[[10, 10], [30, 20], [20, 30]]), [10, 5, 30, 15]),
        (labelme_file(("circle", [[50, 25], [53, 29]])), [45, 20, 55, 30]),
        # A leaf hides the middle of this shoot.
        (
            labelme_file(
                ("polygon", [[10, 5], [12, 5], [12, 8]]), ("polygon", [[28, 9], [30, 15], [25, 15]])
            ),
            [10, 5, 30, 15],
        ),
    ],
)
def test_other_shapes_by_hand(tmp_path, file, expected):
    write_photo(tmp_path / "a.jpg", size_wh=(100, 50))
    save(tmp_path / file[0], file[1])
    (image,) = read_dataset(tmp_path, ["train"], divide=False).images
    np.testing.assert_allclose(image.objects.xyxy, [expected], atol=1e-4)


def test_pre_labels_read_back_as_the_predictions(small_run, tmp_path):
    photos = small_run / "data/images/val"
    assert (
        run(
            "predict",
            small_run / "run/best.pth",
            photos,
            "--out",
            tmp_path,
            "--save",
            "labelme",
            "jsonl",
        )
        == 0
    )
    lines = map(json.loads, (tmp_path / "predictions.jsonl").read_text().splitlines())
    for image, line in zip(
        read_dataset(tmp_path / "labelme", ["train"], divide=False).images, lines, strict=True
    ):
        np.testing.assert_allclose(image.objects.xyxy, line["xyxy"], atol=0.02)
        assert read_json(image.path.with_suffix(".json"))["imagePath"] == image.name


def test_real_shoots_load_as_they_lie(real_data):
    root = real_data / "tea_shoot_points"
    for data, counts in ((root / "crops", [487, 193]), (root / "photos", [88]), (root, [487, 281])):
        labelled = read_dataset(data, None)
        assert [sum(len(x.objects) for x in own) for own in labelled.splits.values()] == counts
        assert len(labelled.classes) == 1
        assert all((x.objects.keypoints[..., 2] == 2).all() for x in labelled.images)
        # The picking point is the lowest one, whatever the order in each file.
        lowest = np.concatenate([x.objects.keypoints[..., 1].argmax(1) for x in labelled.images])
        assert (lowest == labelled.point_names.index("stembottom")).mean() > 0.9
