"""Time of the label assignment for a batch of 8 at 640 px, on random boxes."""

import torch
import ultralytics
from ultralytics.utils.tal import TaskAlignedAssigner

from benchmarks.inputs import assigner_inputs
from benchmarks.timing import median_seconds
from teabud_mm.models.assigner import SparseTaskAlignedAssigner


def compare(strides: tuple[int, ...], boxes: int, sizes: tuple[int, int]) -> None:
    inputs = [x.to(DEVICE) for x in assigner_inputs(0, 8, boxes, (640, 640), strides, sizes)]
    predicted, scores, priors, *labels = inputs
    ours, peer = SparseTaskAlignedAssigner(), TaskAlignedAssigner(10, 1, alpha=0.5, beta=6.0)
    seconds = median_seconds(
        dict(  # item() waits for a GPU.
            ours=lambda: ours(*inputs)["assigned_scores"].sum().item(),
            peer=lambda: peer(scores, predicted, priors[:, :2], *labels)[2].sum().item(),
        )
    )
    print(
        f"  strides {strides!s:<12}{boxes:>4} boxes of {sizes[0]} to {sizes[1]:<3} px: teabud_mm "
        f"{1000 * seconds['ours']:6.1f} ms, Ultralytics {1000 * seconds['peer']:7.1f} ms, "
        f"{seconds['peer'] / seconds['ours']:5.1f}x"
    )


DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

if __name__ == "__main__":
    print(f"Ultralytics {ultralytics.__version__}, {DEVICE}, {torch.get_num_threads()} thread(s)")
    for strides in ((8, 16, 32), (4, 8, 16)):
        for boxes, sizes in ((3, (8, 80)), (30, (8, 80)), (300, (8, 80)), (30, (100, 600))):
            compare(strides, boxes, sizes)
