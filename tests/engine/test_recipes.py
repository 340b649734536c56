import pytest

from teabud_mm.config.loading import load_config
from teabud_mm.config_files import CONFIGS


def training(cfg):
    return cfg.optim_wrapper, cfg.train_dataloader, cfg.default_hooks, cfg.train_cfg


@pytest.mark.parametrize(
    ("config", "other"), [("teabud_edge", "tsf_net"), ("tsf_net", "teabud_edge")]
)
def test_a_recipe_brings_its_optimizer_schedule_and_augmentation(config, other):
    expected = load_config(other)
    swapped = load_config(config, recipe=expected.recipe)
    assert training(swapped) == training(expected) != training(load_config(config))
    assert swapped.model == load_config(config).model


@pytest.mark.parametrize("recipe", ["quick", "field"])
def test_a_configs_own_augmentation_outlasts_a_recipe(tmp_path, recipe):
    pipeline = [dict(type="teabud_mm.MosaicAffine", flip=0)]
    own = tmp_path / "own.py"
    own.write_text(
        f"_base_ = {str(CONFIGS['yolo11n'])!r}\n"
        f"train_dataloader = dict(dataset=dict(pipeline={pipeline}))"
    )
    assert load_config(str(own), recipe=recipe).train_dataloader.dataset.pipeline == pipeline
