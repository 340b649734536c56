import csv
import shutil
import statistics
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from teabud_mm.analysis.study import charts, runs, tables
from teabud_mm.analysis.study.plan import plan_rows
from teabud_mm.analysis.study.results import KEYS, RowResult
from teabud_mm.config_files import CONFIGS
from tests.helpers import read_json, run

SPEED = dict(latency_ms=8.0, fps=125.0, imgsz=640, device="a CPU")


def outcome(title, *scores, modules=()):
    size = SimpleNamespace(fused_params=2_582_347, gflops=6.313, size_mb=5.18)
    return RowResult(
        title, size, dict.fromkeys(KEYS, np.array(scores)), {}, speed=SPEED, modules=modules
    )


def test_a_hand_worked_table():
    # Deviations of 1 with three seeds: a difference needs 2.776 * sqrt(2 / 3) = 2.27.
    rows = [
        outcome("base", 50, 51, 52),
        outcome("=a_b|&", 52.2, 53.2, 54.2),
        outcome("c", 52.3, 53.3, 54.3),
        outcome("d", 90),
    ]
    lines = tables.markdown(rows).splitlines()
    assert "| 51.0 ± 1.0 |  |  | 2.582 | 6.31 | 5.2 | 8.0 | 125.0 |" in lines[2]
    assert lines[3].startswith(r"| =a\_b\|\& | 3 |")
    assert ["+2.2 ≈" in lines[3], "| +2.3 |" in lines[4], "| 90.0 | +39.0 ?" in lines[5]] == [
        True
    ] * 3
    assert r"=a\_b$|$\& & 3 & 53.2 $\pm$ 1.0" in tables.latex(rows)
    assert tables.latex(rows).isascii()
    records = list(csv.DictReader(tables.spreadsheet(rows).splitlines()))
    assert records[1]["model"] == "'=a_b|&"
    assert [x["map50_beyond_noise"] for x in records] == ["False", "False", "True", "False"]


def test_an_ablation_ticks_the_modules_that_its_rows_add():
    rows = [outcome("a", 1, modules=("C3k2",)), outcome("b", 2, modules=("C3k2", "MERCA"))]
    rows.append(outcome("c", 3, modules=("MERCA", "BiFPN")))
    cells = [line.split(" | ")[1:3] for line in tables.markdown(rows).splitlines()[:5]]
    assert cells == [["MERCA", "BiFPN"], ["---"] * 2, ["", ""], ["✓", ""], ["✓", "✓"]]


def test_rows_share_the_data_and_recipe_but_keep_their_own_changes(tmp_path):
    config = tmp_path / "fast.py"
    config.write_text(
        f"_base_ = {str(CONFIGS['yolo11n'])!r}\noptim_wrapper = dict(optimizer=dict(lr=0.5))"
    )
    rows = plan_rows(["yolo11n", "tsf_net", str(config)], tmp_path)
    assert [row.cfg.optim_wrapper.optimizer.lr for row in rows] == [0.01, 0.01, 0.5]
    assert {row.cfg.data for row in rows} == {"golden_bud"}
    assert {(x.cfg.recipe, x.cfg.data) for x in plan_rows(["tsf_table5"], tmp_path)} == {
        ("tsf_net", "wyteabud")
    }


def test_runs_spread_over_the_visible_gpus(monkeypatch):
    monkeypatch.setattr(runs.torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(runs, "current_device", lambda: runs.torch.device("cuda"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert [x["CUDA_VISIBLE_DEVICES"] for x in runs.places(None)] == ["3", "5"]
    assert [x["CUDA_VISIBLE_DEVICES"] for x in runs.places(3)] == ["3", "5", "3"]


def test_the_radar_shows_a_small_difference_as_small():
    rows = [outcome("a", 50.0, 50.2), outcome("b", 50.1, 50.3), outcome("c", 25.1, 25.1)]
    rows[1].size.fused_params += 3
    rows[2].size.gflops *= 2
    radii = charts.radar_values(rows)[1]
    assert np.abs(radii[:, 0] - radii[:, 1]).max() < 0.003
    assert radii[:, 2] == pytest.approx([0.5] * 5 + [1, 0.5, 1])


def test_a_study_goes_on_after_a_failure_and_refuses_other_settings_or_data(
    small_run, small_config, tmp_path, capsys
):
    data, out = shutil.copytree(small_run / "data", tmp_path / "data"), tmp_path / "out"
    other = shutil.copy(small_config, tmp_path / "other.py")
    command = [
        "study",
        small_config,
        other,
        "--data",
        data,
        "--work-dir",
        out,
        "--epochs",
        12,
        "--jobs",
        2,
    ]
    command += ["--cfg-options", "model.data_preprocessor.mean=[1.0,2.0,3.0]", "--seeds", 0, 1]
    (out / "other/seed1/config.py").mkdir(parents=True)
    assert run(*command) == 1
    assert "other, seed 1 ended with status 2" in capsys.readouterr().err
    assert "| other | 1 |" in (out / "results.md").read_text("utf-8")

    (out / "other/seed1/config.py").rmdir()
    (
        out / "small/seed0/best_on_test/metrics.json"
    ).unlink()  # As if killed before the last scoring.
    written = {path: path.stat().st_mtime_ns for path in out.glob("*/*/best.pth")}
    assert run(*command) == 0
    assert "2 of 4 runs" in capsys.readouterr().out
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert "2.0," in (out / "other/seed1/config.py").read_text()
    scores = [100 * read_json(x)["map50"] for x in out.glob("other/*/best_on_test/metrics.json")]
    record = list(csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines()))[1]
    assert float(record["map50_mean"]) == pytest.approx(statistics.mean(scores))
    assert float(record["map50_std"]) == pytest.approx(statistics.stdev(scores)) != 0
    assert "on the test split" in (out / "results.md").read_text("utf-8")
    for name in ("radar", "map_curves", "pr_curves"):
        assert Image.open(out / f"{name}.png").width > 500
        assert (out / f"{name}.pdf").read_bytes().startswith(b"%PDF")

    # The predictions of one run, given as another detector's, get that run's score.
    scored = shutil.copytree(out / "small/seed0/best_on_test", tmp_path / "peer")
    assert run(*command[:3], scored / "predictions.json", *command[3:]) == 0
    record = list(csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines()))[2]
    expected = 100 * read_json(scored / "metrics.json")["map50"]
    assert 0 < float(record["map50_mean"]) == pytest.approx(expected, abs=0.01)
    assert Image.open(out / "detections.jpg").width > 500

    assert run(*command, "--epochs", 3) == 2
    assert "max_epochs was 12 and is now 3" in capsys.readouterr().err
    for file in data.glob("*/val/val_00.*"):
        file.unlink()
    assert run(*command, 2) == 2
    assert "have changed since" in capsys.readouterr().err
    assert not (out / "small/seed2").exists()
