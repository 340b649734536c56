import json

import pytest

from teabud_mm.cli import main


@pytest.mark.parametrize(
    ("config", "classes", "fused", "unfused", "gflops"),
    [
        ("yolo11n", 1, 2_582_347, 2_590_035, 6.313),
        ("yolo11n", 10, 2_584_102, 2_591_790, 6.323),
        ("yolo11s", 1, 9_413_187, 9_428_179, 21.302),
        ("yolo11m", 1, 20_030_803, 20_053_779, 67.650),
        ("yolo_lmtb", 1, 1_853_603, 1_860_675, 6.243),
        ("tsf_net", 1, 2_210_674, 2_220_450, 11.334),
        ("tsf_net", 10, 2_211_565, 2_221_341, 11.353),
    ],
)
def test_counts_are_the_papers(capsys, config, classes, fused, unfused, gflops):
    assert main(["info", config, "--classes", str(classes), "--json"]) == 0
    info = json.loads(capsys.readouterr().out)
    assert (info["fused_params"], info["params"]) == (fused, unfused)
    assert info["gflops"] == pytest.approx(gflops, abs=0.005)
    assert sum(layer["params"] for layer in info["layers"]) == unfused - 16


def test_the_table_names_blocks_and_totals(capsys):
    assert main(["info", "yolo_lmtb", "--imgsz", "320"]) == 0
    table = capsys.readouterr().out
    assert table.count("MERCA") == 4
    assert "1,853,603 fused parameters" in table
    assert "GFLOPs at 320 px" in table
