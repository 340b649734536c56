import csv
import json
import statistics
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from teabud_mm.analysis.study import runs, tables
from teabud_mm.analysis.study.plan import plan_rows
from teabud_mm.analysis.study.results import KEYS, RowResult
from teabud_mm.cli import main
from teabud_mm.config_files import CONFIGS


def outcome(title, *scores):
    size = SimpleNamespace(fused_params=2_582_347, gflops=6.313, size_mb=5.18)
    return RowResult(title, size, dict.fromkeys(KEYS, np.array(scores)), {})


def test_a_hand_worked_table():
    # Deviations of 1 with three seeds: a difference needs 2.776 * sqrt(2 / 3) = 2.27.
    rows = [
        outcome("base", 50, 51, 52),
        outcome("=a_b|&", 52.2, 53.2, 54.2),
        outcome("c", 52.3, 53.3, 54.3),
        outcome("d", 90),
    ]
    lines = tables.markdown(rows).splitlines()
    assert "| 51.0 ± 1.0 |  |  | 2.582 | 6.31 | 5.2 |" in lines[2]
    assert lines[3].startswith(r"| =a\_b\|\& | 3 |")
    assert ["+2.2 ≈" in lines[3], "| +2.3 |" in lines[4], "| 90.0 | +39.0 ≈" in lines[5]] == [
        True
    ] * 3
    assert r"=a\_b$|$\& & 3 & 53.2 $\pm$ 1.0" in tables.latex(rows)
    assert tables.latex(rows).isascii()
    records = list(csv.DictReader(tables.spreadsheet(rows).splitlines()))
    assert records[1]["model"] == "'=a_b|&"
    assert [x["map50_beyond_noise"] for x in records] == ["False", "False", "True", "False"]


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
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert [x["CUDA_VISIBLE_DEVICES"] for x in runs.places(None)] == ["3", "5"]
    assert [x["CUDA_VISIBLE_DEVICES"] for x in runs.places(3)] == ["3", "5", "3"]


def test_a_study_goes_on_after_a_failure_and_picks_up_where_it_stopped(tiny_set, tmp_path, capsys):
    command = ["study", "yolo11n", "tsf_p34", "--data", str(tiny_set), "--work-dir", str(tmp_path)]
    command += [
        "--imgsz",
        "64",
        "--batch",
        "5",
        "--epochs",
        "2",
        "--jobs",
        "2",
        "--seeds",
        "0",
        "1",
    ]
    command += ["--cfg-options", "model.data_preprocessor.mean=[1.0,2.0,3.0]"]
    (tmp_path / "tsf_p34/seed1").mkdir(parents=True)
    (tmp_path / "tsf_p34/seed1/config.py").mkdir()
    assert main(command) == 1
    assert "tsf_p34, seed 1 ended with status 2" in capsys.readouterr().err
    assert "| tsf\\_p34 | 1 |" in (tmp_path / "results.md").read_text("utf-8")

    (tmp_path / "tsf_p34/seed1/config.py").rmdir()
    (tmp_path / "yolo11n/seed0/metrics.json").unlink()  # As if killed before the last scoring.
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*/best.pth")}
    assert main(command) == 0
    assert "2 of 4 runs" in capsys.readouterr().out
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert "2.0," in (tmp_path / "tsf_p34/seed1/config.py").read_text()
    recalls = [
        100 * json.loads(x.read_text())["recall"] for x in tmp_path.glob("tsf_p34/*/metrics.json")
    ]
    record = list(csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines()))[1]
    assert float(record["recall_mean"]) == pytest.approx(statistics.mean(recalls))
    assert float(record["recall_std"]) == pytest.approx(statistics.stdev(recalls))
    assert record["fused_params"] == "1844426"
    assert all(Image.open(tmp_path / name).width > 500 for name in ("radar.png", "map_curves.png"))

    assert main([*command, "--epochs", "3"]) == 2
    assert "max_epochs was 2 and is now 3" in capsys.readouterr().err
