"""Every command replaces or moves only what it wrote, and keeps the earlier result."""

import shutil
import subprocess
import sys
import time

import psutil
import pytest

from tests.helpers import contents, read_json, run

COMMANDS = {
    "train {config} --data {data} --work-dir {out}": ("config.py", "metrics.json", "best.pth"),
    "test {config} {best} --work-dir {out}": ("metrics.json", "predictions.jpg"),
    "check {data} --work-dir {out}": ("report.json", "sheet.jpg"),
    "deploy onnxruntime_raw {config} {best} --work-dir {out}": ("model.onnx", "report.json"),
    "predict {best} {data}/images/val --out {out} --save csv drawn": ("counts.csv", "drawn"),
    "heatmap {best} {data}/images/val/val_00.jpg --out {out}/h.jpg": ("h.jpg",),
}


@pytest.fixture
def call(small_run, small_config):
    names = dict(config=small_config, data=small_run / "data", best=small_run / "run/best.pth")
    return lambda command, out: run(*command.format(out=out, **names).split())


@pytest.mark.parametrize("command", COMMANDS)
def test_a_users_file_is_left_alone_and_an_earlier_result_is_kept(call, command, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    for name in COMMANDS[command]:
        (tmp_path / name).write_text("mine")
        assert call(command, tmp_path) == 2
        assert f"{name} exists" in capsys.readouterr().err
        assert (tmp_path / name).read_text() == "mine"
        (tmp_path / name).unlink()
    assert call(command, tmp_path) == 0
    first = {x: y for x, y in contents(tmp_path).items() if x.parts[0] in COMMANDS[command]}
    assert call(command, tmp_path) == 0
    (earlier,) = tmp_path.glob("earlier_*")
    assert first
    assert first.items() <= contents(earlier).items()
    assert (tmp_path / "notes.txt").exists()


def test_a_hand_written_config_in_the_work_folder(small_run, small_config, tmp_path):
    config = shutil.copy(small_config, tmp_path / "config.py")
    assert run("train", config, "--data", small_run / "data", "--work-dir", tmp_path) == 2
    shutil.copy(small_run / "run/last.pth", tmp_path)
    assert run("train", config, "--resume", "--work-dir", tmp_path, "--epochs", 41) == 0
    assert config.read_bytes() == small_config.read_bytes()


def test_one_command_does_not_replace_anothers_file(call, tmp_path):
    assert call("deploy onnxruntime_raw {config} {best} --work-dir {out}", tmp_path) == 0
    assert call("check {data} --work-dir {out}", tmp_path) == 2
    assert "map" in read_json(tmp_path / "report.json")


@pytest.mark.parametrize(
    "command", [*COMMANDS, "split {data} {out}", "study {config} --data {data} --work-dir {out}"]
)
def test_an_output_folder_that_is_a_loop_of_links(call, command, tmp_path, capsys):
    (tmp_path / "loop").symlink_to("loop")
    assert call(command, tmp_path / "loop") == 2
    assert "loop" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("deploy onnxruntime_raw {config} {best} --work-dir {out}", "deploy.job.export_onnx"),
        ("split {data} {out} --augment", "annotations.derive.augmented"),
    ],
)
def test_the_next_run_clears_what_a_killed_one_left(
    call, small_run, small_config, tmp_path, command, step
):
    module, _, name = f"teabud_mm.{step}".rpartition(".")
    script = f"import os, {module}; {module}.{name} = lambda *_: os._exit(9); teabud_mm.cli.main()"
    names = dict(config=small_config, data=small_run / "data", best=small_run / "run/best.pth")
    arguments = command.format(out=tmp_path / "out", **names).split()
    assert (
        subprocess.call([sys.executable, "-c", f"import teabud_mm.cli; {script}", *arguments]) == 9
    )
    assert [path for path in tmp_path.rglob(".*") if path.is_dir()]
    assert call(command, tmp_path / "out") == 0
    assert not [path for path in tmp_path.rglob(".*") if path.is_dir()]


def test_a_studys_run_ends_when_the_study_is_killed(small_run, small_config, tmp_path):
    options = ["--data", small_run / "data", "--epochs", "9999", "--work-dir", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-m", "teabud_mm", "study", small_config, *options]
    ) as study:
        while study.poll() is None and not list(tmp_path.glob("*/*/last.pth")):
            time.sleep(0.1)
        children = psutil.Process(study.pid).children(recursive=True)
        study.kill()
    alive = [x for x in psutil.wait_procs(children, 5)[1] if x.status() != psutil.STATUS_ZOMBIE]
    for child in alive:
        child.kill()
    assert children
    assert not alive
