"""Each new block against a slow evaluation of its equations, in numpy and explicit loops."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.inputs import detector
from teabud_mm.models import layers
from teabud_mm.models.layers.area_attention import ABlock
from tests.helpers import needs_cpu_float16


def randomised(block):
    """In double precision and evaluation mode, with no parameter at a neutral value."""
    torch.manual_seed(0)
    for name, tensor in block.double().state_dict().items():
        if name.endswith(("running_var", "bn.weight", "alpha", "temperature")):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point():
            tensor.normal_(std=1.5 / math.sqrt(tensor[0].numel()) if tensor.ndim > 1 else 0.5)
    return block.eval().requires_grad_(False)


def check(block, equations, shape, tolerance=1e-9):
    images = np.random.default_rng(0).normal(size=(2, *shape))
    expected = np.stack([equations(randomised(block), x) for x in images])
    np.testing.assert_allclose(block(torch.tensor(images)), expected, atol=tolerance)


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def convolve(weight, x):
    size = weight.shape[-1]
    padded = np.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2])
    out = np.zeros((len(weight), *x.shape[1:]))
    is_depthwise = weight.shape[1] < len(x)
    for row, column in np.ndindex(x.shape[1:]):
        window = padded[:, row : row + size, column : column + size]
        out[:, row, column] = (weight * (window[:, None] if is_depthwise else window)).sum(
            (1, 2, 3)
        )
    return out


def batch_norm(norm, x):
    mean, variance, scale, shift = (
        value.numpy().reshape(-1, *[1] * (x.ndim - 1))
        for value in (norm.running_mean, norm.running_var, norm.weight, norm.bias)
    )
    return (x - mean) / np.sqrt(variance + 0.001) * scale + shift


def conv(layer, x, activation=lambda y: y * sigmoid(y)):
    return activation(batch_norm(layer.bn, convolve(layer.conv.weight.numpy(), x)))


def linear_conv(layer, x):
    return conv(layer, x, lambda y: y)


def feed_forward(pair, x):
    return linear_conv(pair[1], conv(pair[0], x))


def merca_unit(unit, x):
    _, height, width = x.shape
    parts = [conv(unit.local, x)]
    for grid, branch in zip((3, 6, 9, 12), unit.branches, strict=True):
        pooled = np.zeros((len(x), grid, grid))
        for i, j in np.ndindex(grid, grid):
            rows = slice(i * height // grid, math.ceil((i + 1) * height / grid))
            columns = slice(j * width // grid, math.ceil((j + 1) * width / grid))
            pooled[:, i, j] = x[:, rows, columns].mean((1, 2))
        small = conv(branch.mix, conv(branch.reduce, pooled))
        z = np.zeros((len(small), height, width))
        for row, column, i, j in np.ndindex(height, width, grid, grid):
            down = max(0, 1 - abs(row * (grid - 1) / (height - 1) - i))
            across = max(0, 1 - abs(column * (grid - 1) / (width - 1) - j))
            z[:, row, column] += down * across * small[:, i, j]
        smooth = convolve(np.full((len(z), 1, 3, 3), 1 / 9), z)
        parts.append(z + conv(branch.edge, z - smooth, sigmoid))
    return conv(unit.merge, np.concatenate(parts))


def shell(block, x, unit):
    stages = np.split(conv(block.entry, x), 2)
    for module in block.units:
        stages.append(unit(module, stages[-1]))
    return conv(block.merge, np.concatenate(stages))


def deep_merca_unit(c3k, x):
    chain = merca_unit(c3k.units[1], merca_unit(c3k.units[0], conv(c3k.entry, x)))
    return conv(c3k.merge, np.concatenate([chain, conv(c3k.bypass, x)]))


def dyt(layer, x):
    squashed = np.tanh(layer.alpha.item() * x)
    return np.stack(
        [layer.weight[c].item() * y + layer.bias[c].item() for c, y in enumerate(squashed)]
    )


def tssa(layer, x):
    heads, tokens = len(x) // 64, x[0].size
    w = (layer.embed.weight.numpy() @ x.reshape(len(x), tokens)).reshape(heads, 64, tokens)
    unit = w / np.sqrt((w**2).sum(2, keepdims=True))
    temperature = layer.temperature.numpy().ravel()
    pi = np.stack([softmax(temperature * (unit[..., t] ** 2).sum(1)) for t in range(tokens)], 1)
    out = np.zeros_like(w)
    for h, d in product(range(heads), range(64)):
        moment = (pi[h] * w[h, d] ** 2).sum() / (pi[h].sum() + 1e-8)
        out[h, d] = -w[h, d] * pi[h] / (1 + moment)
    projected = layer.project.weight.numpy() @ out.reshape(len(x), tokens)
    return (projected + layer.project.bias.numpy()[:, None]).reshape(x.shape)


def dhtst(module, x):
    passed, y = np.split(conv(module.entry, x), 2)
    block = module.block
    y = y + tssa(block.attention, dyt(block.attention_norm, y))
    y = y + feed_forward(block.feed_forward, dyt(block.feed_forward_norm, y))
    return conv(module.merge, np.concatenate([passed, y]))


def area_attention(layer, x, areas):
    qkv = linear_conv(layer.qkv, x).reshape(len(x) // 32, 3, 32, -1)
    run = qkv.shape[-1] // areas
    out = np.zeros_like(qkv[:, 2])
    for head, token in np.ndindex(len(qkv), qkv.shape[-1]):
        query, keys, values = qkv[head]
        area = slice(token // run * run, (token // run + 1) * run)
        weights = softmax(query[:, token] @ keys[:, area] / math.sqrt(32))
        out[head, :, token] = values[:, area] @ weights
    position = linear_conv(layer.position, qkv[:, 2].reshape(x.shape))
    return linear_conv(layer.project, out.reshape(x.shape) + position)


def a2c2f(module, x, areas):
    stages = [conv(module.entry, x)]
    for pair in module.units:
        y = stages[-1]
        for block in pair:
            y = y + area_attention(block.attention, y, areas)
            y = y + feed_forward(block.feed_forward, y)
        stages.append(y)
    assert len(stages) == 3
    return conv(module.merge, np.concatenate(stages))


def csa(module, x):
    x = x * sigmoid(convolve(module.spatial.conv.weight.numpy(), np.stack([x.mean(0), x.max(0)])))
    gate = module.coordinate

    def plain(layer, vector):
        return layer.weight.numpy()[:, :, 0, 0] @ vector + layer.bias.numpy()

    def weigh(layer, line):
        hidden = batch_norm(gate.squeeze[1], plain(gate.squeeze[0], line.max(1)))
        return sigmoid(plain(layer, hidden * np.clip(hidden + 3, 0, 6) / 6))

    out = np.zeros_like(x)
    for i, j in np.ndindex(x.shape[1:]):
        out[:, i, j] = (
            x[:, i, j] * weigh(gate.row_gate, x[:, i]) * weigh(gate.column_gate, x[:, :, j])
        )
    return out


def csa_bottleneck(unit, x):
    return x + csa(unit.attention, conv(unit.second, conv(unit.first, x)))


@pytest.mark.parametrize("size", [(14, 10), (2, 3)])
def test_merca_unit(size):
    check(layers.MERCAUnit(8), merca_unit, (8, *size))


@pytest.mark.parametrize(("deep", "unit"), [(False, merca_unit), (True, deep_merca_unit)])
def test_merca(deep, unit):
    check(layers.MERCA(6, 32, deep=deep), lambda block, x: shell(block, x, unit), (6, 5, 7))


def test_dyt():
    check(layers.DyT(5), dyt, (5, 3, 4))


def test_tssa():
    check(layers.TSSA(192), tssa, (192, 3, 5), tolerance=1e-5)


def test_dhtst():
    check(layers.DHTST(256), dhtst, (256, 3, 4), tolerance=1e-4)


@pytest.mark.parametrize(("areas", "size"), [(1, (3, 5)), (4, (6, 10)), (4, (2, 2))])
def test_a2c2f(areas, size):
    check(layers.A2C2f(16, 128, areas), lambda m, x: a2c2f(m, x, areas), (16, *size), 1e-6)


def test_csa():
    check(layers.CSA(16), csa, (16, 5, 9))


def test_csa_c3k2():
    block = layers.C3k2(8, 16, attention=dict(type="teabud_mm.CSA"))
    check(block, lambda block, x: shell(block, x, csa_bottleneck), (8, 6, 4))


@pytest.mark.parametrize(
    ("fusion", "expected"),
    [
        (layers.WeightedSum, [(3 * 1 + 0 * 10 + 1 * 100) / 4.0001]),
        (layers.BConcat, [3 / 2.0001, -20 / 2.0001, 100 / 2.0001]),
    ],
)
def test_fusion_by_hand(fusion, expected):
    module = fusion([1, 1, 1])
    module.weight.data = torch.tensor([3.0, -2, 1])
    maps = [torch.full((1, 1, 1, 1), value) for value in (1.0, 10.0, 100.0)]
    assert module(maps).flatten().tolist() == pytest.approx(expected, rel=1e-6)


@needs_cpu_float16
def test_tssa_survives_sums_that_overflow_float16():
    torch.manual_seed(0)
    layer, x = layers.TSSA(128), torch.randn(1, 128, 20, 20) * 100
    with torch.autocast("cpu", torch.float16):
        halved = layer(x)
    torch.testing.assert_close(halved.float(), layer(x), atol=1e-3, rtol=0)


def test_ablock_keeps_its_initial_weights_inside_a_detector():
    blocks = [module for module in detector("tsf_net").modules() if isinstance(module, ABlock)]
    convs = [layer for block in blocks for layer in block.modules() if isinstance(layer, nn.Conv2d)]
    assert len(blocks) == 8
    assert [layer.weight.std().item() for layer in convs] == pytest.approx([0.02] * 40, rel=0.06)
