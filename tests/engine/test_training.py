import csv
import json
import math
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS

from teabud_mm.annotations import read_dataset
from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.config.loading import load_config
from teabud_mm.config.resolving import resolve
from teabud_mm.engine import jobs
from teabud_mm.engine.optim_wrapper import DivergedError
from teabud_mm.engine.runner import TeabudRunner
from teabud_mm.engine.work_dir import RUN_FILES, run_folder
from teabud_mm.errors import UserError
from tests.helpers import snapshot, write_photo

TRAIN = Path(__file__).parents[2] / "tools" / "train.py"
SMALL = dict(imgsz=64, batch=4, recipe="yolo_lmtb")


def make_runner(data, folder, options=None, **settings):
    cfg = load_config("yolo11n", options, data=str(data), **SMALL | settings)
    cfg.work_dir = str(folder)
    return TeabudRunner.from_cfg(cfg)


def history(folder):
    with (folder / "history.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_run_leaves_its_files(tiny_run):
    assert all((tiny_run / name).stat().st_size for name in RUN_FILES)
    assert [row["epoch"] for row in history(tiny_run)] == ["1", "2"]
    metrics = json.loads((tiny_run / "metrics.json").read_text())
    assert (metrics["split"], metrics["images"], metrics["checkpoint"]) == ("val", 4, "best.pth")
    log = next(tiny_run.glob("*/*.log")).read_text()
    assert "make 5 optimizer steps" in log  # Of six batches, the last two are summed.
    assert "eta: " in log


def test_resume_after_kill_9_equals_an_unbroken_run(tiny_set, tmp_path):
    """With accumulation across epochs, spawned workers, and the mosaic ending after the kill."""
    options = {
        "custom_hooks.1.epochs_without_mosaic": 2,
        "default_hooks.param_scheduler.warmup_epochs": 1,
        "default_hooks.param_scheduler.min_warmup_batches": 1,
        "default_hooks.param_scheduler.nominal_batch_size": 16,
    }
    killed, unbroken = tmp_path / "killed", tmp_path / "unbroken"
    pairs = [f"{key}={value}" for key, value in options.items()]
    command = [sys.executable, TRAIN, "yolo11n", "--work-dir", killed, "--cfg-options", *pairs]
    settings = ["--data", tiny_set, "--imgsz", "64", "--batch", "4", "--epochs", "6", "--seed", "3"]
    settings += ["--recipe", "yolo_lmtb"]
    spawn = ["train_dataloader.num_workers=1", "env_cfg.mp_cfg.mp_start_method=spawn"]
    with subprocess.Popen([*command, *spawn, *settings]) as run:
        while run.poll() is None and not (killed / "last.pth").exists():
            time.sleep(0.01)
        run.send_signal(signal.SIGKILL)
    assert read_checkpoint(killed / "last.pth").to_dict()["meta"]["epoch"] < 4
    subprocess.run([*command, "--resume"], check=True)
    subprocess.run([*command, *settings, "--work-dir", unbroken], check=True)

    assert history(killed) == history(unbroken)
    ours, expected = (
        read_checkpoint(folder / "last.pth").to_dict() for folder in (killed, unbroken)
    )
    assert ours["meta"]["epoch"] == 6
    assert ours["training"]["ema_updates"] == expected["training"]["ema_updates"] < 18
    torch.testing.assert_close(ours["state_dict"], expected["state_dict"], rtol=0, atol=0)


def test_the_average_follows_optimizer_steps_and_is_what_gets_validated(tiny_set, tmp_path):
    name = "bbox_head.head_module.cls_preds.0.2.bias"

    class Follow(Hook):
        priority = "LOW"
        steps = 0

        def before_train(self, runner):
            self.average = self.previous = runner.model.state_dict()[name].item()

        def after_train_iter(self, runner, **_):
            value = runner.model.state_dict()[name].item()
            if value != self.previous:
                self.steps += 1
                decay = 0.9999 * (1 - math.exp(-self.steps / 5))
                self.average = decay * self.average + (1 - decay) * value
            self.previous = value

        def before_val_iter(self, runner, **_):
            self.validated = runner.model.state_dict()[name].item()

    options = {
        "custom_hooks.0.ramp_steps": 5,
        "default_hooks.param_scheduler.warmup_epochs": 0,
        "default_hooks.param_scheduler.nominal_batch_size": 8,
    }
    runner, follow = make_runner(tiny_set, tmp_path, options, epochs=2), Follow()
    runner.register_hook(follow)
    runner.train()
    last = read_checkpoint(tmp_path / "last.pth").to_dict()
    assert follow.steps == 3
    assert follow.validated == last["state_dict"][name].item() == pytest.approx(follow.average)
    assert last["training"]["weights"][name].item() == follow.previous != follow.validated


def test_a_non_finite_loss_stops_and_leaves_the_last_good_checkpoint(tiny_set, tmp_path):
    class Poison(Hook):
        def after_train_iter(self, runner, **_):
            if runner.iter == 4:
                runner.model.backbone.stem.conv.weight.data.fill_(math.nan)

    runner = make_runner(tiny_set, tmp_path, epochs=3)
    runner.register_hook(Poison())
    with pytest.raises(DivergedError, match="the loss is not finite"):
        runner.train()
    last = read_checkpoint(tmp_path / "last.pth").to_dict()
    assert last["meta"]["epoch"] == 1
    assert all(tensor.isfinite().all() for tensor in last["state_dict"].values())


def test_the_best_epoch_is_kept_and_a_stalled_run_stops(tiny_set, tmp_path):
    class Script(Hook):
        def after_val_epoch(self, runner, metrics):
            scores = [(0.5, 0.1), (0.2, 0.2), (0.9, 0.1), (0.1, 0.1)][runner.epoch - 1]
            metrics["ultralytics83/map50"], metrics["ultralytics83/map50_95"] = scores

    runner = make_runner(tiny_set, tmp_path, {"default_hooks.checkpoint.patience": 2}, epochs=9)
    runner.register_hook(Script())
    runner.train()
    assert len(history(tmp_path)) == 4
    assert read_checkpoint(tmp_path / "best.pth").to_dict()["meta"]["epoch"] == 2


def test_a_second_run_keeps_the_first(tiny_run, tiny_set, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    data_before = snapshot(tiny_set.parent)
    jobs.train(
        "tsf_net", folder, weights=folder / "best.pth", data=str(tiny_set), epochs=1, **SMALL
    )
    (shelf,) = folder.glob("earlier_*")
    assert all((shelf / name).read_bytes() == (tiny_run / name).read_bytes() for name in RUN_FILES)
    assert snapshot(tiny_set.parent) == data_before
    stems = [
        read_checkpoint(x / "best.pth").to_dict()["state_dict"]["backbone.stem.conv.weight"]
        for x in (folder, shelf)
    ]
    torch.testing.assert_close(*stems, atol=0.01, rtol=0)


def test_resume_refuses_other_settings_and_may_run_longer(tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    with pytest.raises(UserError, match="batch_size was 4 and is now 2"):
        jobs.train("yolo_lmtb", folder, resume=True, batch=2)
    with pytest.raises(UserError, match="no optimizer state"):
        jobs.train("yolo_lmtb", resume=folder / "best.pth")
    jobs.train("yolo_lmtb", resume=folder / "last.pth", epochs=3)
    assert history(folder)[:2] == history(tiny_run)
    assert len(history(folder)) == 3


def test_unsafe_work_folders_are_refused(tiny_set, tmp_path):
    with pytest.raises(UserError, match="inside the dataset's folder"):
        make_runner(tiny_set, tiny_set.parent / "work_dirs/run")
    assert not (tiny_set.parent / "work_dirs").exists()
    with run_folder(tmp_path), pytest.raises(UserError, match="another run"):
        make_runner(tiny_set, tmp_path).train()


def test_resolve_spreads_each_value(tmp_path):
    crowd = "\n".join(
        f"{n % 3} {n % 20 / 20 + 0.02} {n // 20 / 20 + 0.02} .01 .01" for n in range(400)
    )
    for split in ("train", "val"):
        write_photo(tmp_path / split / "a.jpg", crowd)
    options = {"train_cfg.max_epochs": 7}
    cfg = load_config("tsf_net", options, data=str(tmp_path), imgsz=96, recipe="quick")
    cfg = resolve(cfg, read_dataset(tmp_path))
    assert "640" not in cfg.pretty_text.replace(str(tmp_path), "")
    assert cfg.model.bbox_head.head_module.num_classes == 3
    assert cfg.model.test_cfg.max_per_img == 800
    assert cfg.test_dataloader.dataset.metainfo.classes == ("0", "1", "2")
    assert (cfg.train_cfg.max_epochs, cfg.train_dataloader.batch_size) == (7, 8)
    assert cfg.optim_wrapper.optimizer.type == "AdamW"
    assert "momentum" not in cfg.optim_wrapper.optimizer


def test_the_written_config_works_in_mm_tools(tiny_run, tiny_set, tmp_path):
    from mmdet.apis import inference_detector, init_detector

    config, checkpoint = tiny_run / "config.py", str(tiny_run / "best.pth")
    model = init_detector(config, checkpoint, device="cpu")
    assert model.dataset_meta["classes"] == ("synthetic bud",)
    found = inference_detector(model, str(min((tiny_set.parent / "images/val").iterdir())))
    scores = [
        x["score"]
        for x in json.loads((tiny_run / "predictions.json").read_text())
        if x["image_id"] == 1
    ]
    assert scores
    assert found.pred_instances.scores.tolist() == pytest.approx(scores, abs=1e-5)

    cfg = Config.fromfile(config)
    cfg.update(dict(load_from=checkpoint, work_dir=str(tmp_path)))
    expected = json.loads((tiny_run / "metrics.json").read_text())
    assert RUNNERS.build(cfg).test()["map50"] == expected["map50"]
