import subprocess
import sys
from pathlib import Path

import pytest
import torch
from ultralytics.utils.tal import TaskAlignedAssigner

from benchmarks.inputs import assigner_inputs
from teabud_mm.models import assigner, targets


@pytest.mark.parametrize("seed", range(12))
def test_equals_ultralytics(seed, monkeypatch):
    monkeypatch.setattr(targets, "CPU_CHUNK_SEGMENTS", [3, 2**11][seed % 2])
    strides = [(8, 16, 32), (4, 8, 16), (4, 8, 16, 32)][seed % 3]
    sizes = [(1, 12), (6, 40), (20, 90)][seed // 4]
    inputs = assigner_inputs(seed, 3, 25, (96, 160), strides, sizes, classes=3)
    predicted, scores, priors, labels, boxes, real = inputs
    real[1], real[2, 10:] = 0, 0
    boxes[0, :5] = (boxes[0, :5] / 4).round() * 4  # Edges that pass through cell centres.
    boxes[0, 5] = boxes[0, 6]
    boxes *= real

    ours = assigner.SparseTaskAlignedAssigner()(*inputs)
    peer = TaskAlignedAssigner(topk=10, num_classes=3, alpha=0.5, beta=6.0)
    _, peer_boxes, peer_scores, _, _ = peer(scores, predicted, priors[:, :2], labels, boxes, real)
    torch.testing.assert_close(ours["assigned_scores"], peer_scores, atol=1e-6, rtol=1e-4)
    positive = peer_scores.sum(2) > 0
    assert positive.any()
    assert ours["fg_mask_pre_prior"][positive].all()
    assert torch.equal(ours["assigned_bboxes"][positive], peer_boxes[positive])


def test_by_hand():
    """Four cells of stride 8, and a box around the centres of the upper two."""
    priors = torch.tensor([[4.0, 4, 8, 8], [12, 4, 8, 8], [4, 12, 8, 8], [12, 12, 8, 8]])
    box = torch.tensor([[[0.0, 0, 16, 8]]])
    scores = torch.tensor([[[0.64], [0.16], [1], [1]]])
    result = assigner.SparseTaskAlignedAssigner()(
        box.expand(1, 4, 4), scores, priors, torch.zeros(1, 1, 1), box, torch.ones(1, 1, 1)
    )
    assert result["assigned_scores"].flatten().tolist() == pytest.approx([1, 0.4 / 0.8, 0, 0])
    assert result["assigned_labels"].tolist() == [[0, 0, 1, 1]]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_with_1000_boxes_in_each_of_32_images_on_the_p2_head():
    command = [sys.executable, "-m", "benchmarks.assigner_memory", "200"]
    peak = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    assert int(peak) < 0.5e9


@pytest.mark.parametrize(("min_side", "claimed"), [(0, []), (8, [0, 2]), (16, [0, 1, 2, 3])])
def test_a_thin_box_between_cell_centres_is_widened_but_keeps_its_own_sides(min_side, claimed):
    priors = torch.tensor([[4.0, 4, 8, 8], [12, 4, 8, 8], [4, 12, 8, 8], [12, 12, 8, 8]])
    box, ones = torch.tensor([[[5.0, 0, 8, 16]]]), torch.ones(1, 1, 1)
    result = assigner.SparseTaskAlignedAssigner(min_side=min_side)(
        box.expand(1, 4, 4), torch.ones(1, 4, 1), priors, 0 * ones, box, ones
    )
    assert result["fg_mask_pre_prior"][0].nonzero().flatten().tolist() == claimed
    assert (result["assigned_bboxes"][0, claimed] == box[0]).all()
