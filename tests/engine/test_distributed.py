"""Two processes on gloo, through tools/dist_train.sh and tools/dist_test.sh."""

import csv
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from teabud_mm.annotations.synthetic import write_synthetic_set
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.engine import jobs
from tests.helpers import read_json

TOOLS = Path(__file__).parents[2] / "tools"


def launch(*arguments, script=(TOOLS / "dist_train.sh", "yolo_lmtb"), **environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment |= dict(PORT=port, PATH=path, CUDA_VISIBLE_DEVICES="", GLOO_SOCKET_IFNAME="lo")
    return subprocess.Popen([*script, "2", *map(str, arguments)], env=os.environ | environment)


@pytest.fixture(scope="module")
def uneven_set(tmp_path_factory):
    return write_synthetic_set(tmp_path_factory.mktemp("uneven"), dict(train=16, val=7), 96, seed=1)


def test_two_processes_give_the_gradients_and_scores_of_one(uneven_set, trained, tmp_path):
    # No step is due within these two batches, so the checkpoint holds their summed gradients.
    schedule = "default_hooks.param_scheduler"
    options = {f"{schedule}.warmup_epochs": 0, f"{schedule}.min_warmup_batches": 0}
    settings = dict(data=str(uneven_set), imgsz=96, epochs=1, weights=trained("yolo_lmtb"))
    settings["recipe"] = "yolo_lmtb"
    jobs.train("yolo_lmtb", tmp_path / "one", batch=8, cfg_options=options, **settings)
    arguments = [f"--{name}={value}" for name, value in settings.items()]
    arguments += [
        "--batch=4",
        f"--work-dir={tmp_path / 'two'}",
        "--cfg-options",
        *(f"{x}=0" for x in options),
    ]
    assert launch(*arguments, TEABUD_CACHE_DIR=str(tmp_path / "cold")).wait(300) == 0

    one, two = (
        read_checkpoint(tmp_path / x / "last.pth").to_dict()["training"] for x in ("one", "two")
    )
    gradients = [
        torch.cat([x.flatten() for x in run["optim_wrapper"]["gradients"]]) for run in (one, two)
    ]
    assert gradients[0].norm() > 1
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[0].norm()
    floats = {name: x for name, x in one["weights"].items() if x.is_floating_point()}
    torch.testing.assert_close({x: two["weights"][x] for x in floats}, floats, atol=1e-4, rtol=1e-4)
    assert two["history"][0] == pytest.approx(one["history"][0], rel=1e-3)
    one, two = (json.loads((tmp_path / x / "metrics.json").read_text()) for x in ("one", "two"))
    assert one["map50"] > 0.5
    for key in ("images", "boxes", "map50", "map50_95"):
        assert two[key] == pytest.approx(one[key], abs=1e-3)


def test_two_processes_score_each_photo_once(uneven_set, trained, tmp_path):
    checkpoint = trained("yolo_lmtb")
    one = jobs.test("yolo_lmtb", checkpoint, work_dir=tmp_path / "one", data=str(uneven_set))
    script = (TOOLS / "dist_test.sh", "yolo_lmtb", checkpoint)
    assert (
        launch("--data", uneven_set, "--work-dir", tmp_path / "two", script=script).wait(300) == 0
    )
    two = read_json(tmp_path / "two/metrics.json")
    assert two["images"] == read_json(tmp_path / "one/metrics.json")["images"]
    assert 0.5 < two["map50"] == pytest.approx(one["map50"], abs=1e-3)


def test_killing_one_rank_ends_the_job_and_resume_goes_on(uneven_set, tmp_path):
    arguments = [
        "--data",
        uneven_set,
        "--imgsz",
        64,
        "--batch",
        4,
        "--work-dir",
        tmp_path,
        "--resume",
    ]
    job = launch(*arguments, "--epochs", 1000)
    try:
        while job.poll() is None and not (tmp_path / "last.pth").exists():
            time.sleep(0.1)
        ranks = {child.environ().get("RANK"): child for child in psutil.Process(job.pid).children()}
        ranks["1"].kill()
        assert job.wait(120) != 0
    finally:
        job.terminate()
    assert not ranks["0"].is_running()
    stopped = read_checkpoint(tmp_path / "last.pth").to_dict()
    epoch = stopped["meta"]["epoch"]
    assert launch(*arguments, "--epochs", epoch + 1).wait(300) == 0
    history = list(csv.DictReader((tmp_path / "history.csv").read_text().splitlines()))
    assert [int(row["epoch"]) for row in history] == list(range(1, epoch + 2))
    assert float(history[0]["loss_cls"]) == stopped["training"]["history"][0]["loss_cls"]
