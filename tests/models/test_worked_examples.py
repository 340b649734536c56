"""The examples in the docstrings give what they say."""

import doctest
import importlib

import numpy as np
import pytest
import torch

from teabud_mm.models.targets import build_targets

LAYERS = [f"models.layers.{x}" for x in ("conv", "csp", "merca", "gates", "dhtst", "psa")]
OTHERS = ["instances", "models.backbone", "models.necks.graph", "models.necks.published"]


@pytest.mark.parametrize("name", LAYERS + OTHERS)
def test_docstring_examples(name):
    result = doctest.testmod(
        importlib.import_module(f"teabud_mm.{name}"), extraglobs=dict(torch=torch)
    )
    assert result.failed == 0 < result.attempted


def test_the_cells_of_a_box():
    targets = build_targets(
        np.array([[0, 0, 6, 6, 22, 14]]), [(8, 4, 4), (16, 2, 2)], torch.device("cpu")
    )
    assert targets.cells(0, 1)[1].tolist() == [[5, 6, 16] + [-1] * 61]
