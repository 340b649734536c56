"""docs/own-block.md, as a user would follow it."""

import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from teabud_mm.config_files import CONFIG_DIR
from teabud_mm.engine import jobs
from teabud_mm.registry import MODELS
from tests.helpers import read_json, run

GUIDE = (Path(__file__).parents[2] / "docs/own-block.md").read_text("utf-8")


@pytest.mark.skipif(not find_spec("mmdeploy"), reason="the guide deploys, which needs mmdeploy")
def test_the_guide(learnable_set, trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", GUIDE, re.DOTALL):
        Path(name).write_text(code)
    shutil.copytree(CONFIG_DIR, "configs")
    shutil.copytree(learnable_set.parent, "photos")
    shutil.copy(min(Path("photos/images/val").iterdir()), "photo.jpg")
    # These only shorten the runs.
    extra = dict(
        train=f"--imgsz 96 --epochs 3 --recipe adapt --weights {trained('yolo_lmtb')}",
        study="--imgsz 64 --epochs 1 --seeds 0 --jobs 2",
    )
    for command, arguments in re.findall(r"^teabud (\w+) (.*)$", GUIDE, re.MULTILINE):
        assert run(command, *arguments.split(), *extra.get(command, "").split()) == 0

    assert "| Model | MyGate |" in Path("study/results.md").read_text("utf-8")
    assert read_json(Path("bundle/report.json"))["map"]["onnxruntime"]["map50"] > 0.3
    assert Path("work_dirs/heatmap.png").is_file()
    assert run("predict", "mine/best.pth", "photo.jpg") == 2
    assert "MyGate" in capsys.readouterr().err


def test_a_bug_in_a_block_keeps_its_traceback():
    @MODELS.register_module(force=True)
    class Faulty:
        def __init__(self, channels):
            self.width = {}["width"]

    with pytest.raises(KeyError) as caught:
        run("info", "yolo11n", "--cfg-options", "model.neck.block.attention.type=teabud_mm.Faulty")
    assert caught.traceback[-1].path == Path(__file__)


def test_a_checkpoint_of_stock_parts_predicts_without_its_config(tiny_set, tmp_path):
    widths = [32, 96, 320]
    options = {
        "model.backbone": dict(_delete_=True, type="mmdet.MobileNetV2", out_indices=(2, 4, 6)),
        "model.neck": dict(
            _delete_=True, type="mmdet.FPN", in_channels=widths, out_channels=16, num_outs=3
        ),
        "model.bbox_head.head_module.in_channels": [16] * 3,
    }
    jobs.train("yolo11n", tmp_path, data=str(tiny_set), imgsz=64, epochs=1, cfg_options=options)
    command = [
        "predict",
        tmp_path / "best.pth",
        tiny_set.parent / "images/val",
        "--confidence",
        0.001,
    ]
    assert run(*command, "--out", tmp_path / "alone") == 0
    assert run(*command, "--out", tmp_path / "told", "--config", tmp_path / "config.py") == 0
    alone, told = ((tmp_path / x / "predictions.jsonl").read_text() for x in ("alone", "told"))
    assert alone == told
    assert "xyxy" in alone
