import os
import tempfile
from functools import cache
from pathlib import Path

import pytest

from teabud_mm.annotations.synthetic import write_synthetic_set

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
    return jobs.train("yolo_lmtb", folder, data=str(tiny_set), imgsz=64, epochs=2, batch=4)


@pytest.fixture(scope="session")
def learnable_set(tmp_path_factory):
    return write_synthetic_set(tmp_path_factory.mktemp("learnable"), dict(train=64, val=24), 96)


@pytest.fixture(scope="session")
def trained(learnable_set, tmp_path_factory):
    """Gives the best.pth of a config that has learnt the synthetic buds, at 96 px."""
    from teabud_mm.engine import jobs

    @cache
    def train(name):
        settings = dict(data=str(learnable_set), recipe="quick", imgsz=96, epochs=20)
        options = {"train_cfg.val_interval": 20}
        folder = jobs.train(name, tmp_path_factory.mktemp(name), cfg_options=options, **settings)
        return folder / "best.pth"

    return train


@pytest.fixture(scope="session")
def deployed(trained, tmp_path_factory):
    """Gives the folder of a bundle of a ``trained`` model."""
    from teabud_mm.deploy.job import deploy

    @cache
    def convert(deploy_config, name="yolo_lmtb", **options):
        folder = tmp_path_factory.mktemp("bundle")
        deploy(deploy_config, name, trained(name), folder, **options)
        return folder

    return convert
