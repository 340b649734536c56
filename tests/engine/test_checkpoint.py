import os
import shutil
from pathlib import Path

import pytest
import torch
from mmengine import Config

from teabud_mm.checkpoints.format import read_checkpoint, write_checkpoint
from teabud_mm.cli import main
from teabud_mm.config.loading import config_text
from teabud_mm.errors import UserError


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def commands(path, data, folder):
    small = ["--data", str(data), "--work-dir", str(folder), "--imgsz", "64"]
    return [
        ["test", "yolo_lmtb", str(path), *small],
        ["train", "yolo_lmtb", "--resume", str(path), *small],
        ["train", "yolo_lmtb", "--weights", str(path), "--epochs", "1", *small],
    ]


@pytest.mark.parametrize("name", ["best.pth", "last.pth"])
def test_a_checkpoint_is_plain_data_that_describes_itself(tiny_run, name):
    meta = torch.load(tiny_run / name, weights_only=True)["meta"]
    assert meta["format_version"] == 2
    assert meta["dataset_meta"]["classes"] == ("synthetic bud",)
    assert meta["model"]["neck"]["type"] == "teabud_mm.BiFPN"
    assert meta["settings"]["imgsz"] == 64
    assert not {"cfg", "config"} & set(meta)


def test_a_pickled_program_is_refused(tiny_set, tmp_path, capsys):
    torch.save(dict(meta=Payload(tmp_path / "ran")), tmp_path / "bad.pth")
    for command in commands(tmp_path / "bad.pth", tiny_set, tmp_path):
        assert main(command) == 2
        assert (
            "not a checkpoint" if "--weights" in command else "could run code"
        ) in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_torchscript_and_the_old_format_never_reach_torch(tmp_path, monkeypatch):
    torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save(str(tmp_path / "script.pth"))
    torch.save({}, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    loads = []
    monkeypatch.setattr(torch, "load", lambda *args, **kwargs: loads.append(args))
    for name in ("script.pth", "old.pth"):
        with pytest.raises(UserError, match="not a"):
            read_checkpoint(tmp_path / name)
    assert not loads


def test_code_and_types_named_in_a_checkpoint_are_never_used(tiny_run, tiny_set, tmp_path):
    checkpoint = read_checkpoint(tiny_run / "last.pth").to_dict()
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    checkpoint["meta"].update(cfg=code, config=code)
    checkpoint["meta"]["model"] |= dict(type="builtins.open", file=str(tmp_path / "ran"), mode="w")
    checkpoint["message_hub"] = dict(runtime_info=dict(cfg=code))
    torch.save(checkpoint, tmp_path / "odd.pth")
    for command in commands(tmp_path / "odd.pth", tiny_set, tmp_path / "out"):
        assert main(command) == 0
    assert not (tmp_path / "ran").exists()


def test_names_stay_text_in_a_written_config(tmp_path):
    names = ("{{fileDirname}}", "{{$HOME:x}}", "{{{_base_.a}}}", 'it\'s "芽"\n\\')
    (tmp_path / "config.py").write_bytes(config_text(Config(dict(names=names))))
    assert Config.fromfile(tmp_path / "config.py").names == names


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c["meta"].update(format_version=3), "upgrade teabud_mm"),
        (lambda c: c["meta"]["settings"].update(imgsz={"'": 1}), "not a teabud_mm checkpoint"),
        (lambda c: c.pop("meta"), "not a teabud_mm checkpoint"),
    ],
)
def test_foreign_checkpoints_are_refused(tiny_run, tmp_path, change, cause):
    checkpoint = read_checkpoint(tiny_run / "best.pth").to_dict()
    change(checkpoint)
    torch.save(checkpoint, tmp_path / "other.pth")
    with pytest.raises(UserError, match=cause):
        read_checkpoint(tmp_path / "other.pth")


@pytest.mark.parametrize("size", [0, 100_000])
def test_a_cut_file_is_refused(tiny_run, tmp_path, size):
    os.truncate(shutil.copy(tiny_run / "best.pth", tmp_path), size)
    with pytest.raises(UserError, match="damaged"):
        read_checkpoint(tmp_path / "best.pth")


def test_a_full_disk_leaves_the_old_checkpoint(tiny_run, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    shutil.copy(tiny_run / "last.pth", tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*last\.pth"):
        write_checkpoint(dict(meta={}), tmp_path / "last.pth")
    assert read_checkpoint(tmp_path / "last.pth").to_dict()["meta"]["epoch"] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["last.pth"]
