"""Errors and counts against a case that is worked by hand, and other detectors' predictions."""

import json

import numpy as np
import pytest

from teabud_mm.evaluation.counting import count_scores
from tests.helpers import read_json, run, write_photo

# Four buds and a leaf, of 20 px each, in a row at x = 0, 40, 80, 120 and 160.
LABELS = "".join(f"{x // 4} {(40 * x + 10) / 200} 0.1 0.1 0.2\n" for x in range(5))
FOUND = [
    ("a", 0, [0, 0, 20, 20], 0.9),  # Right.
    ("a", 0, [0, 0, 20, 18], 0.8),  # A duplicate.
    ("a", 1, [0, 0, 20, 20], 0.7),  # A second class for the first box, which `predict` drops.
    ("a", 0, [40, 0, 20, 6], 0.8),  # Badly placed, at IoU 0.3.
    ("a", 0, [160, 0, 20, 20], 0.8),  # The leaf, as a bud.
    ("a", 0, [0, 60, 20, 20], 0.8),  # On the background.
    ("a", 0, [80, 0, 20, 20], 0.1),  # Below the threshold, so the third and fourth buds are missed.
    ("b", 1, [160, 0, 20, 20], 0.9),  # Right.
]


@pytest.fixture
def score(tmp_path):
    data = tmp_path / "data"
    write_photo(data / "images/val/day1/a.jpg", LABELS, (200, 100))
    write_photo(data / "images/val/day2/b.jpg", LABELS.splitlines()[-1], (200, 100))
    (data / "data.yaml").write_text("val: images/val\nnames: [bud, leaf]")

    def run_on(found, *options, first_id=0):
        rows = [dict(image_id=a, category_id=b + first_id, bbox=c, score=d) for a, b, c, d in found]
        (tmp_path / "peer.json").write_text(json.dumps(rows))
        return run(
            "test", tmp_path / "peer.json", "--data", data, "--work-dir", tmp_path / "out", *options
        )

    return run_on


@pytest.mark.parametrize("first_id", [0, 1])
def test_a_hand_worked_case(score, tmp_path, first_id):
    assert score(FOUND, "--confidence", 0.5, first_id=first_id) == 0
    metrics = read_json(tmp_path / "out/metrics.json")
    assert metrics["errors"] == dict(
        missed=2, background=1, duplicate=1, badly_placed=1, wrong_class=1, wrong_class_and_place=0
    )
    assert metrics["confusion_matrix"] == [[1, 0, 3], [1, 1, 0], [3, 0, 0]]
    assert metrics["worst_images"] == [
        dict(image="a.jpg", errors=4 + 4),
        dict(image="b.jpg", errors=0),
    ]
    by_group = metrics["counts"]["by_group"]
    assert [(x["labelled"], x["found"]) for x in by_group.values()] == [(5, 5), (1, 1)]
    for name in ("errors", "counts", "pr_curve", "f1_curve"):
        assert (tmp_path / f"out/{name}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("c", 0, [0, 0, 9, 9], 0.5), "the image c fits 0 photos"),
        (("a", 7, [0, 0, 9, 9], 0.5), "the category 7"),
        (("a", 0, [0, 0, 9], 0.5), "bbox"),
        (("a", 0, [0, 0, 9, 9], 50), "score"),
    ],
)
def test_predictions_that_do_not_fit_the_data_are_refused(score, capsys, row, cause):
    assert score([*FOUND, row]) == 2
    assert cause in capsys.readouterr().err


def test_our_own_predictions_file_gets_our_own_scores(small_run, tmp_path):
    file, data = small_run / "run/predictions.json", small_run / "data"
    assert run("test", file, "--data", data, "--work-dir", tmp_path) == 0
    ours, again = (read_json(x / "metrics.json") for x in (small_run / "run", tmp_path))
    for key in ("map50", "map50_95", "f1", "ultralytics83/map50"):
        assert 0 < again[key] == pytest.approx(ours[key], abs=1e-4)


def test_count_scores_by_hand():
    scores = count_scores(np.array([10, 20, 30]), np.array([8, 21, 25]))
    assert (scores["bias"], scores["mean_error"], scores["r2"]) == pytest.approx(
        (-0.1, 8 / 3, 0.85)
    )
    assert count_scores(np.zeros(2), np.ones(2))["bias"] is None
