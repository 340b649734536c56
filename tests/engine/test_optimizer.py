import copy

import pytest
import torch
from torch import nn

from benchmarks.inputs import detector
from teabud_mm.engine.optimizer import RecipeOptimConstructor
from tests.helpers import needs_cpu_float16

AMP_DEVICES = [(), pytest.param(("cpu",), marks=needs_cpu_float16)]


def wrap(model, **settings):
    optimizer = dict(type="SGD", lr=0.1, weight_decay=settings.pop("weight_decay", 0))
    return RecipeOptimConstructor(dict(optimizer=optimizer, dtype="float16", **settings))(model)


@pytest.mark.parametrize("amp_devices", AMP_DEVICES)
@pytest.mark.parametrize("name", ["yolo11n", "yolo_lmtb", "tsf_net"])
def test_every_parameter_is_in_the_optimizer_once_and_has_a_gradient(name, amp_devices):
    model = detector(name).train()
    wrapper = wrap(model, amp_devices=amp_devices)
    wrapper.scaler._init_scale, wrapper.steps_after_batch = 1.0, False
    assert sorted(map(id, wrapper.params)) == sorted(map(id, model.parameters()))
    # Each level must get a box: fresh cells predict squares of 15 strides.
    boxes = [
        [index, 0, 64 - s, 64 - s, 64 + s, 64 + s] for index, s in enumerate((30, 60, 120, 240))
    ]
    images = torch.randint(256, (4, 3, 128, 128), dtype=torch.uint8)
    batch = dict(inputs=images, data_samples=dict(bboxes_labels=torch.tensor(boxes).float()))
    model.train_step(batch, wrapper)
    assert all(p.grad.isfinite().all() for p in model.parameters())
    assert [name for name, p in model.named_parameters() if not p.grad.any()] == []


def test_only_biases_and_norm_scales_escape_decay():
    model = detector("yolo_lmtb")
    groups = wrap(model, weight_decay=0.5).optimizer.param_groups
    group_of = {id(param): group for group in groups for param in group["params"]}
    decay = {name: group_of[id(p)]["weight_decay"] for name, p in model.named_parameters()}
    assert decay == {name: 0 if name.endswith(("bias", "bn.weight")) else 0.5 for name in decay}
    for ending in ("alpha", "temperature", "fusion.weight", "attention_norm.weight"):
        assert any(name.endswith(ending) for name in decay)


@pytest.mark.parametrize("amp_devices", AMP_DEVICES)
def test_gradients_are_summed_clipped_and_survive_a_checkpoint(amp_devices):
    def fresh():
        model = nn.Linear(1, 1, bias=False)
        nn.init.zeros_(model.weight)
        return model, wrap(model, clip_grad=dict(max_norm=10), amp_devices=amp_devices)

    model, wrapper = fresh()
    wrapper.steps_after_batch = False
    wrapper.update_params(3 * model.weight.sum())
    assert model.weight.item() == 0
    state = wrapper.state_dict()

    model, wrapper = fresh()
    wrapper.load_state_dict(state)
    wrapper.update_params(4 * model.weight.sum())
    assert model.weight.item() == pytest.approx(-0.1 * 7)
    wrapper.update_params(50 * model.weight.sum())
    assert model.weight.item() == pytest.approx(-0.1 * 17)


@pytest.mark.parametrize("kind", [dict(type="SGD", momentum=0.9), dict(type="AdamW")])
def test_a_fused_optimizer_goes_on_from_an_unfused_one_in_another_layout(kind):
    torch.manual_seed(0)
    before, after, x = nn.Conv2d(4, 2, 3), nn.Conv2d(4, 2, 3), torch.randn(1, 4, 5, 5)
    plain = RecipeOptimConstructor(dict(optimizer=dict(kind, lr=0.1, foreach=False)))(before)
    plain.update_params(before(x).sum())
    after.to(memory_format=torch.channels_last).load_state_dict(before.state_dict())
    fused = RecipeOptimConstructor(dict(optimizer=dict(kind, lr=0.1)))(after)
    fused.load_state_dict(copy.deepcopy(plain.state_dict()))
    for model, wrapper in ((before, plain), (after, fused)):
        wrapper.update_params(model(x.flip(1)).sum())
    torch.testing.assert_close(after.weight, before.weight)


@needs_cpu_float16
def test_an_overflowed_first_step_leaves_no_trace_in_the_momentum():
    model = nn.Linear(1000, 1, bias=False)
    nn.init.zeros_(model.weight)
    settings = dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9), amp_devices=["cpu"])
    wrapper = RecipeOptimConstructor(dict(settings, dtype="float16"))(model)
    wrapper.update_params(model.weight.sum() * float("inf"))
    wrapper.update_params(3 * model.weight.sum())
    torch.testing.assert_close(model.weight.data, torch.full((1, 1000), -0.3))
