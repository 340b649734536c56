"""The step is fit for a GPU: it reads nothing back, and traces whole. No GPU is involved."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from mmengine.optim import build_optim_wrapper
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.inputs import detector, random_boxes
from teabud_mm.config.loading import load_config
from teabud_mm.engine import capture, jobs
from teabud_mm.engine.hooks import StepEMAHook
from teabud_mm.models.targets import build_targets

MODELS = ["yolo11n", "yolo_lmtb", "tsf_net", "teabud_edge"]


def rows(seed, count):
    boxes = random_boxes(np.random.default_rng(seed), count, 64, (6, 40))
    return np.column_stack([np.arange(count) % 2, np.zeros(count), boxes]).astype("f")


def step_on(device, name, model):
    settings = load_config(name).optim_wrapper
    if settings.optimizer.type == "SGD":
        settings.optimizer.fused = False  # It has no kernel there.
    settings.amp_devices = []
    labels = dict(bboxes_labels=torch.from_numpy(rows(0, 9)), hsv_gains=torch.ones(2, 3))
    batch = dict(inputs=torch.zeros(2, 3, 64, 64, dtype=torch.uint8), data_samples=labels)
    return model.train_step(batch, build_optim_wrapper(model.to(device), settings))["loss"]


@pytest.mark.parametrize("name", MODELS)
def test_a_step_runs_on_a_device_that_holds_no_values(name):
    """On ``meta``, whatever reads a value or takes a shape from one raises."""
    assert step_on("meta", name, detector(name).train()).is_meta


class FakeCuda(TorchFunctionMode):
    """Fakes only what is on CUDA, or goes there. The labels on the host keep their values."""

    def __init__(self):
        self.fake = FakeTensorMode(allow_non_fake_inputs=True)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        # These need NVIDIA's driver. The test on `meta` covers the backward pass.
        if func in (torch.Tensor.pin_memory, torch.Tensor.backward):
            return args[0]
        leaves = tree_leaves((args, kwargs))
        names = (str(x) for x in leaves if isinstance(x, str | torch.device))
        on_cuda = FakeTensor in map(type, leaves) or any(x.startswith("cuda") for x in names)
        with self.fake if on_cuda else nullcontext():
            return func(*args, **kwargs or {})


@pytest.mark.skipif(not torch.version.cuda, reason="this torch knows no CUDA tensors")
@pytest.mark.parametrize("name", MODELS)
def test_a_step_runs_on_fake_cuda_tensors(name):
    """A fake tensor has a device but no memory, so any mix of CPU and CUDA tensors raises."""
    model = detector(name).train()
    with FakeCuda():
        assert step_on("cuda", name, model).is_cuda


def test_the_optimizer_and_hooks_read_nothing_between_log_lines(tiny_set, tmp_path, monkeypatch):
    reads, at_each_step = [], []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if func in (torch.ops.aten._local_scalar_dense.default, torch.ops.aten.nonzero.default):
                reads.append(func)
            return func(*args, **kwargs or {})

    tolist = torch.Tensor.tolist
    # The dataset keeps its epoch in a tensor of the host.
    monkeypatch.setattr(
        torch.Tensor, "tolist", lambda x: (x.is_shared() or reads.append(x), tolist(x))[1]
    )
    monkeypatch.setattr(
        StepEMAHook, "before_train_iter", lambda *_, **__: at_each_step.append(len(reads))
    )
    with Watch():
        jobs.train(
            "yolo11n", tmp_path, data=str(tiny_set), recipe="quick", imgsz=64, epochs=1, batch=2
        )
    assert len(at_each_step) == 5
    assert len(set(at_each_step)) == 1
    assert len(reads) > at_each_step[0]


@pytest.mark.parametrize("name", MODELS)
def test_network_and_loss_trace_as_one_graph_that_other_labels_reuse(name):
    model, graphs = detector(name).train(), []
    head, images = model.bbox_head, torch.rand(2, 3, 64, 64)
    levels = [(stride, 64 // stride, 64 // stride) for stride in head.featmap_strides]

    def step(images, targets):
        return head.sum_losses(targets, *head(model.extract_feat(images)))

    torch._dynamo.reset()
    traced = torch.compile(
        step, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True
    )
    for seed, count in enumerate((0, 7, 30)):
        padded, plain = (
            build_targets(rows(seed, count), levels, images.device, x) for x in (True, False)
        )
        torch.testing.assert_close(traced(images, padded), step(images, plain))
    assert len(graphs) == 1


def test_a_captured_run_equals_an_eager_one(tiny_set, tmp_path, monkeypatch):
    graphs = []
    monkeypatch.setitem(capture.MODES, "compile", dict(backend=lambda x, _: graphs.append(x) or x))
    torch._dynamo.reset()
    losses = []
    for kind in (None, "compile"):
        settings = dict(data=str(tiny_set), imgsz=64, epochs=1, batch=5, capture=kind)
        folder = jobs.train("yolo11n", tmp_path / str(kind), **settings)
        assert len(graphs) == (3 if kind else 0)
        losses.append(
            json.loads(next(folder.rglob("scalars.json")).read_text().splitlines()[0])["loss"]
        )
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
