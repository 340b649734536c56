import os
import tempfile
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
