"""The recipe, size and tiles that are chosen when the user names none."""

from pathlib import Path

import numpy as np
import pytest

from teabud_mm.annotations import LabelledImage, LabelledSet
from teabud_mm.annotations.synthetic import write_synthetic_set
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.config.input_size import choose_size
from teabud_mm.config.loading import load_config
from teabud_mm.config.recipes import fit_recipe
from teabud_mm.engine import jobs
from teabud_mm.inference import open_checkpoint
from teabud_mm.instances import Instances
from teabud_mm.runtime import Detector
from tests.helpers import read_json, run


@pytest.mark.parametrize(
    ("photos", "trained", "settings", "recipe"),
    [
        (134, False, {}, "field"),
        (5000, False, {}, "yolo_lmtb"),
        (8, True, {}, "adapt"),
        (134, True, {}, "field"),
        (8, True, dict(recipe="yolo_lmtb"), "yolo_lmtb"),
        (134, False, dict(options={"optim_wrapper.optimizer.lr": 0.5}), "yolo_lmtb"),
    ],
)
def test_the_recipe_suits_the_set_unless_somebody_chose_it(photos, trained, settings, recipe):
    cfg = load_config("yolo_lmtb", epochs=7, **settings)
    reason = fit_recipe(cfg, photos, trained)
    assert (cfg.recipe, bool(reason), cfg.train_cfg.max_epochs) == (
        recipe,
        recipe != "yolo_lmtb",
        7,
    )
    assert cfg.optim_wrapper.optimizer.type == ("teabud_mm.Muon" if reason else "SGD")


def test_a_run_says_what_it_chose_and_resumes_with_it(tiny_set, tmp_path, capsys):
    command = ["train", "yolo11n", "--work-dir", tmp_path]
    assert run(*command, "--data", tiny_set, "--epochs", 1) == 0
    assert "so the recipe is field" in "".join(capsys.readouterr().out.splitlines()[:3])
    metrics = read_json(tmp_path / "metrics.json")
    assert (metrics["recipe"], metrics["imgsz"], len(metrics["chosen"])) == ("field", 96, 2)
    assert run(*command, "--resume", "--epochs", 2) == 0
    settings = read_checkpoint(tmp_path / "last.pth").meta.settings
    assert (settings.recipe, settings.imgsz, settings.epochs) == ("field", 96, 2)


@pytest.mark.parametrize(
    ("photo", "sides", "expected"),
    [
        (6000, [600], (640, None)),  # The object has 64 px at the usual size.
        (6000, [350], (960, None)),  # It has 56 px at 960.
        (6000, [112], (640, 0.5)),  # It would need 3000 px.
        (800, [20], (800, None)),  # Enlarging would add nothing.
        (800, [50, 50, 534], (704, None)),  # The edge model draws no box over 480 px.
    ],
)
def test_the_size_follows_the_labels(photo, sides, expected):
    objects = Instances(np.array([[0, 0, x, x] for x in sides], "f"), np.zeros(len(sides), int))
    images = [LabelledImage(Path("a.jpg"), (photo, photo * 3 // 4), objects)]
    cfg = load_config("teabud_edge")
    choose_size(cfg, LabelledSet(("bud",), dict(train=images), frozenset()), images)
    assert (cfg.imgsz, cfg.tile_scale) == expected


def test_a_model_that_trained_on_tiles_tiles_without_being_told(small_config, tmp_path):
    data = write_synthetic_set(tmp_path / "data", dict(train=6, val=4), 256)
    options = {"train_cfg.val_interval": 20}
    folder = jobs.train(
        str(small_config),
        tmp_path / "run",
        data=str(data),
        tile_scale=0.5,
        epochs=20,
        cfg_options=options,
    )
    best, photo = folder / "best.pth", min((data.parent / "images/val").iterdir())
    metrics = read_json(folder / "metrics.json")
    assert (metrics["images"], metrics["tiling"]["scale"]) == (4, 0.5)
    assert 0.3 < jobs.test(str(small_config), best)["map50"] == metrics["map50"]
    assert (
        run("deploy", "onnxruntime_raw", small_config, best, "--work-dir", tmp_path / "bundle") == 0
    )
    for model in (open_checkpoint(best), tmp_path / "bundle"):
        tiled, whole = Detector(model), Detector(model, tiling=False)
        assert (tiled.tiling.scale, whole.tiling) == (0.5, None)
        assert not np.array_equal(tiled(photo).xyxy, whole(photo).xyxy)
