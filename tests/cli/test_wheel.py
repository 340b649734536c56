import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def config_files(folder):
    return {x.relative_to(folder) for kind in ("*.py", "*.yaml") for x in folder.rglob(kind)}


def test_the_demo_learns_from_a_wheel_installed_outside_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "data", "work_dirs", "*.egg-info")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    site = tmp_path / "site"
    install = ["install", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shutil.rmtree(source)
    assert config_files(site / "teabud_mm/configs") == config_files(ROOT / "configs")

    environment = os.environ | dict(PYTHONPATH=str(site))
    where = "import teabud_mm.config_files as files; print(files.CONFIG_DIR)"
    options = dict(cwd=tmp_path, env=environment, text=True)
    assert subprocess.check_output([sys.executable, "-c", where], **options).startswith(str(site))
    assert "synthetic" in subprocess.check_output([site / "bin/teabud", "demo"], **options)
    metrics = json.loads((tmp_path / "work_dirs/demo/test/metrics.json").read_text())
    assert metrics["split"] == "test"
    assert metrics["map50"] >= 0.5
    assert (tmp_path / "work_dirs/demo/bundle/model.onnx").is_file()
    lines = (tmp_path / "work_dirs/demo/predict/predictions.jsonl").read_text().splitlines()
    assert sum(json.loads(line)["count"] for line in lines) == pytest.approx(metrics["boxes"], 0.2)
    photos = tmp_path / "work_dirs/demo/synthetic_data/images/test"
    subprocess.run(
        [site / "bin/teabud", "predict", "starter", photos, "--out", "first"], check=True, **options
    )
    assert "tea shoot" in (tmp_path / "first/summary.csv").read_text("utf-8-sig")
    assert (site / "teabud_mm/starter/starter.pth").is_file()
    assert (site / "teabud_mm/runtime/web/page/page.js").is_file()
