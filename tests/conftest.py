import os
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from teabud_mm.annotations.synthetic import write_synthetic_set
from teabud_mm.config_files import CONFIGS

# No test may reach the model hub, and Albumentations would look for a newer release.
os.environ.update(HF_HUB_OFFLINE="1", NO_ALBUMENTATIONS_UPDATE="1")
# Without these, importing the peer would go online and write to the home folder.
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=tempfile.mkdtemp())
REAL_DATA = Path(os.environ.get("TEABUD_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TEABUD_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("the real photos are absent; set TEABUD_TEST_DATA to their folder")
    return REAL_DATA


@pytest.fixture(scope="session")
def tiny_set(tmp_path_factory):
    """The data.yaml of a few synthetic images."""
    return write_synthetic_set(tmp_path_factory.mktemp("tiny"), dict(train=10, val=4, test=3), 96)


@pytest.fixture(scope="session")
def tiny_run(tiny_set, tmp_path_factory):
    """The folder of a finished two-epoch run of YOLO-LMTB."""
    from teabud_mm.engine import jobs

    folder = tmp_path_factory.mktemp("run")
    settings = dict(data=str(tiny_set), recipe="yolo_lmtb", imgsz=64, epochs=2, batch=4)
    return jobs.train("yolo_lmtb", folder, **settings)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives a folder by its name, which ``fill`` fills for the first test process that asks."""
    base = tmp_path_factory.getbasetemp()
    home = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, fill):
        with FileLock(home / f"{name}.lock"):
            if not (home / f"{name}.done").exists():
                fill(home / name)
                (home / f"{name}.done").touch()
        return home / name

    return folder


@pytest.fixture(scope="session")
def learnable_set(made_once):
    sizes = dict(train=64, val=24)
    return made_once("learnable", lambda x: write_synthetic_set(x, sizes, 96)) / "data.yaml"


@pytest.fixture(scope="session")
def trained(learnable_set, made_once):
    """Gives the best.pth of a config that has learnt the synthetic buds, at 96 px."""
    from teabud_mm.engine import jobs

    settings = dict(data=str(learnable_set), imgsz=96, epochs=20)
    settings["cfg_options"] = {"train_cfg.val_interval": 20}

    def train(name):
        recipe = "field" if name == "teabud_edge" else "quick"
        return (
            made_once(name, lambda x: jobs.train(name, x, recipe=recipe, **settings)) / "best.pth"
        )

    return train


@pytest.fixture(scope="session")
def deployed(trained, made_once):
    """Gives the folder of a bundle of a ``trained`` model."""
    from teabud_mm.deploy.job import deploy

    def convert(kind, name="yolo_lmtb", **options):
        folder = "_".join([kind, name, *map(str, options.values())])
        return made_once(folder, lambda x: deploy(kind, name, trained(name), x, **options))

    return convert


@pytest.fixture(scope="session")
def small_config(tmp_path_factory):
    """The edge model with a few channels, which learns the synthetic buds in seconds."""
    path = tmp_path_factory.mktemp("config") / "small.py"
    path.write_text(
        f"_base_ = {str(CONFIGS['teabud_edge'])!r}\n"
        "imgsz = 64\n"
        "train_cfg = dict(max_epochs=1, val_interval=40)\n"
        "model = dict(\n"
        "    backbone=dict(down_channels=[8, 8, 16, 16, 8], stage_channels=[8, 16, 16, 8]),\n"
        "    neck=dict(in_channels=[16, 16, 8],\n"
        "              nodes=dict(o4=dict(channels=8), o3=dict(channels=16))),\n"
        "    bbox_head=dict(head_module=dict(in_channels=[16, 8])),\n"
        ")\n"
    )
    return path


@pytest.fixture(scope="session")
def small_run(small_config, made_once):
    """A folder with ``data`` (train, val and test, with distinct names) and its ``run``."""
    from teabud_mm.engine import jobs

    def fill(folder):
        data = write_synthetic_set(folder / "data", dict(train=16, val=6, test=6), 128)
        for file in list(data.parent.glob("*/*/*")):
            file.rename(file.with_stem(f"{file.parent.name}_{file.stem[-2:]}"))
        jobs.train(str(small_config), folder / "run", data=str(data), epochs=40)

    return made_once("small", fill)
