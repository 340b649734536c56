import copy

import pytest
import torch
from torch import nn

from teabud_mm.engine.muon import Muon, orthogonalise
from teabud_mm.engine.optimizer import RecipeOptimConstructor


@pytest.mark.parametrize("shape", [(8, 72), (40, 12), (2, 9)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    torch.manual_seed(0)
    left, values, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(1, -1, len(values)) @ right
    core = left.T @ orthogonalise(matrix) @ right.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
    assert 0.65 < core.diag().min() < core.diag().max() < 1.25
    assert not orthogonalise(torch.zeros(shape)).any()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch has Muon from 2.9")
def test_equals_pytorchs_muon_on_convolutions_and_adamw_on_the_rest():
    torch.manual_seed(0)
    shapes = [(8, 4, 3, 3), (8,), (8, 1, 3, 3)]
    ours = [nn.Parameter(torch.randn(shape) / 10) for shape in shapes]
    matrix = nn.Parameter(ours[0].detach().flatten(1).clone())
    theirs = [matrix, *copy.deepcopy(ours[1:])]
    shared = dict(lr=0.02, weight_decay=0.5)
    optimizers = [
        Muon(ours, **shared),
        torch.optim.Muon([matrix], momentum=0.9, adjust_lr_fn="match_rms_adamw", **shared),
        torch.optim.AdamW(theirs[1:], betas=(0.9, 0.99), **shared),
    ]
    for _ in range(5):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.reshape(other.shape).clone()
        for optimizer in optimizers:
            optimizer.step()
    # PyTorch's works in bfloat16. The weights have moved by about 0.02.
    torch.testing.assert_close(ours[0].flatten(1), matrix, atol=1e-3, rtol=0)
    torch.testing.assert_close(ours[1:], theirs[1:])


def test_it_goes_on_from_its_saved_state():
    torch.manual_seed(0)
    build = RecipeOptimConstructor(dict(optimizer=dict(type="teabud_mm.Muon", lr=0.1)))
    before, x = nn.Conv2d(4, 2, 3).to(memory_format=torch.channels_last), torch.randn(1, 4, 5, 5)
    first = build(before)
    first.update_params(before(x).square().sum())
    after = copy.deepcopy(before)
    second = build(after)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    for model, wrapper in ((before, first), (after, second)):
        wrapper.update_params(model(x.flip(1)).square().sum())
    torch.testing.assert_close(after.state_dict(), before.state_dict(), rtol=0, atol=0)
