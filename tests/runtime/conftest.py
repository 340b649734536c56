import pytest


@pytest.fixture(scope="session")
def bundle(deployed):
    return deployed("onnxruntime_raw", "yolo_lmtb")
