"""Prints the assigner's peak memory in bytes, on a large and dense batch."""

import re
import sys
from pathlib import Path

from benchmarks.inputs import assigner_inputs
from teabud_mm.models.assigner import SparseTaskAlignedAssigner


def memory(field):
    """In bytes. getrusage() would report the peak of the process that started this one."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    inputs = assigner_inputs(0, 32, 1000, (640, 640), (4, 8, 16), (8, int(sys.argv[1])))
    before = memory("VmRSS")
    assert SparseTaskAlignedAssigner()(*inputs)["fg_mask_pre_prior"].sum() > 32 * 1000
    print(memory("VmHWM") - before)
