import pytest
import torch
from torch import nn

from teabud_mm.engine.optimizer import DivergedError, RecipeOptimConstructor
from tests.helpers import detector, needs_cpu_float16

AMP_DEVICES = [(), pytest.param(("cpu",), marks=needs_cpu_float16)]


def wrap(model, **settings):
    optimizer = dict(type="SGD", lr=0.1, weight_decay=settings.pop("weight_decay", 0))
    return RecipeOptimConstructor(dict(optimizer=optimizer, **settings))(model)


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
    with pytest.raises(DivergedError):
        wrapper.update_params(model.weight.sum() * float("nan"))
    assert model.weight.item() == pytest.approx(-0.1 * 17)
