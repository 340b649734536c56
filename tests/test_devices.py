"""Choosing a device. A script stands in for nvidia-smi, and no GPU is involved."""

import os
import subprocess
import sys

import pytest
import torch

from benchmarks.inputs import detector
from teabud_mm import devices
from teabud_mm.errors import UserError
from tests.helpers import run


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives the machine a card that torch cannot use."""
    monkeypatch.setattr(devices, "_chosen", None)
    monkeypatch.setattr(devices, "_fault", None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def with_card(line):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return with_card


@pytest.mark.parametrize(
    ("card", "advice"),
    [
        ("NVIDIA GeForce RTX 4060, 581.29, 8.9", "whl/cu130"),
        ("NVIDIA GeForce RTX 3090, 550.54.14, 8.6", "whl/cu126"),
        ("NVIDIA GeForce RTX 5070, 572.83, 12.0", "whl/cu128"),
        ("NVIDIA GeForce GTX 1080, 581.29, 6.1", "whl/cu126"),
        ("Tesla V100, 470.82.01", "update NVIDIA's driver"),
    ],
)
def test_an_unused_card_stops_training_with_its_install_line(
    machine, card, advice, small_config, tiny_set, tmp_path, capsys
):
    machine(card)
    assert run("train", small_config, "--data", tiny_set, "--work-dir", tmp_path / "run") == 2
    assert advice in capsys.readouterr().err
    assert not (tmp_path / "run/last.pth").exists()


def test_the_cpu_can_be_asked_for(machine, small_config, tiny_set, tmp_path):
    machine("NVIDIA GeForce RTX 4060, 581.29, 8.9")
    options = ["--device", "cpu", "--workers", 1, "--work-dir", tmp_path / "run"]
    assert run("train", small_config, "--data", tiny_set, *options) == 0
    assert "num_workers=1" in (tmp_path / "run/config.py").read_text()


@pytest.mark.parametrize(
    ("capability", "works"), [((6, 1), False), ((8, 9), True), ((13, 0), True)]
)
def test_a_wheel_without_code_for_the_card_is_not_used(machine, monkeypatch, capability, works):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_86", "compute_120"])
    monkeypatch.setattr(devices, "set_mmengine_device", lambda _: None)
    assert devices.use_device(None).type == ("cuda" if works else "cpu")


def test_where_mmengine_picks_mps_we_train_on_the_cpu(small_config, tiny_set, tmp_path):
    script = (
        "import functools, sys, torch\n"
        "torch.backends.mps.is_available = functools.cache(lambda: True)\n"
        "from mmengine.device import get_device; assert get_device() == 'mps'\n"
        "from teabud_mm.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    arguments = ["train", small_config, "--data", tiny_set, "--work-dir", tmp_path]
    assert " CPU, " in subprocess.check_output(
        [sys.executable, "-c", script, *arguments], text=True
    )
    with pytest.raises(UserError, match="mps cannot run our models"):
        devices.use_device("mps")


def test_determinism_on_cuda_is_prepared_or_refused_by_name(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    devices.prepare_determinism(detector("teabud_edge"), torch.device("cuda"))
    assert os.environ == dict(CUBLAS_WORKSPACE_CONFIG=":4096:8")
    with pytest.raises(UserError, match=r"backbone\..*adaptive pooling"):
        devices.prepare_determinism(detector("yolo_lmtb"), torch.device("cuda"))
