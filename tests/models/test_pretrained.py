"""A backbone from timm. A folder of random weights stands in for the model hub."""

import json
import shutil

import pytest
import torch

from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.engine import jobs
from teabud_mm.errors import UserError
from tests.helpers import run

timm = pytest.importorskip("timm")


def test_it_starts_from_a_folder_that_its_checkpoint_does_not_need(tiny_set, tmp_path):
    from safetensors.torch import save_file

    folder, source = tmp_path / "resnet", timm.create_model("resnet18").state_dict()
    folder.mkdir()
    save_file(source, folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps(dict(architecture="resnet18", pretrained_cfg={}))
    )
    settings = dict(
        data=str(tiny_set),
        imgsz=64,
        epochs=1,
        cfg_options={"model.backbone.pretrained": str(folder)},
    )
    best = jobs.train("teabud_large", tmp_path / "run", **settings) / "best.pth"
    weights = read_checkpoint(best).state_dict
    change = {
        x: (weights[f"backbone.features.{x}"] - source[x]).norm() / source[x].norm()
        for x in ("conv1.weight", "layer3.0.conv1.weight")
    }
    assert change["conv1.weight"] < 1e-6 < change["layer3.0.conv1.weight"] < 0.05
    torch.testing.assert_close(
        weights["backbone.features.bn1.running_var"], source["bn1.running_var"]
    )

    shutil.rmtree(folder)
    photos = tiny_set.parent / "images/val"
    assert run("predict", best, photos, "--out", tmp_path / "out") == 0
    assert (
        run(
            "deploy",
            "onnxruntime_raw",
            "teabud_large",
            best,
            "--work-dir",
            tmp_path / "bundle",
            "--tolerance",
            100,
        )
        == 0
    )
    jobs.train("teabud_large", tmp_path / "again", weights=best, **settings)
    with pytest.raises(UserError, match="cannot load the pretrained weights"):
        jobs.train("teabud_large", tmp_path / "third", **settings)
