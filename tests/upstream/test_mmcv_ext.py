import subprocess
import sys

import pytest
import torch
from mmcv import _ext, ops

needs_lite = pytest.mark.skipif(hasattr(_ext, "__file__"), reason="mmcv is compiled here")


@pytest.mark.parametrize(("offset", "kept"), [(0, [1, 0, 2]), (1, [1, 2])])
def test_nms_by_hand(offset, kept):
    """The first two boxes have IoU 2/6, or 6/12 when their last pixels count."""
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 12, 12]])
    assert ops.nms(boxes, torch.tensor([0.8, 0.9, 0.1]), 0.4, offset)[1].tolist() == kept


@needs_lite
def test_other_operators_say_what_they_need():
    with pytest.raises(NotImplementedError, match="needs compiled mmcv"):
        ops.bbox_overlaps(torch.ones(1, 4), torch.ones(1, 4))


def test_a_real_extension_is_found_first(tmp_path):
    (tmp_path / "mmcv").mkdir()
    (tmp_path / "mmcv/__init__.py").touch()
    (tmp_path / "mmcv/_ext.py").write_text("nms = 'compiled'")
    code = "import teabud_mm, mmcv._ext; print(mmcv._ext.nms)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"compiled\n"
