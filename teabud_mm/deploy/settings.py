"""What a model's config decides in a deploy config."""

from mmengine import Config

from teabud_mm.runtime.bundle import ModelSpec

MODEL_TYPE = "teabud_mm"


def is_ours(deploy_cfg: Config) -> bool:
    return deploy_cfg.get("codebase_config", {}).get("model_type") == MODEL_TYPE


def baked_preprocessing(spec: ModelSpec) -> dict:
    """The keys of an RKNN ``backend_config`` that must agree with the model's preprocessor."""
    return {
        "common_config.mean_values": [list(spec.mean)],
        "common_config.std_values": [list(spec.std)],
        "channel_order": spec.channel_order,
    }
