"""Registries of the scope ``teabud_mm``: any MM config can say ``type='teabud_mm.X'``."""

from importlib import import_module

from mmengine import registry as root


def _child(parent: root.Registry, *modules: str) -> root.Registry:
    locations = [f"teabud_mm.{module}" for module in modules]
    return root.Registry(parent.name, parent=parent, scope="teabud_mm", locations=locations)


def _mmyolo_loads() -> bool:
    try:
        import_module("mmyolo")
    except (ImportError, AssertionError):  # It asserts mmcv < 2.1; MMDetection alone allows 2.1.
        return False
    return True


_NEED_MMYOLO = ("models.heads", "models.preprocessor") if _mmyolo_loads() else ()
_PARTS = ("models.layers", "models.backbone", "models.timm_backbone", "models.necks")

MODELS = _child(root.MODELS, *_PARTS, *_NEED_MMYOLO)
TASK_UTILS = _child(root.TASK_UTILS, "models.assigner")
DATASETS = _child(root.DATASETS, "datasets.dataset")
TRANSFORMS = _child(root.TRANSFORMS, "datasets.mosaic")
FUNCTIONS = _child(root.FUNCTIONS, "datasets.collate")
METRICS = _child(root.METRICS, "evaluation.metric")
OPTIMIZERS = _child(root.OPTIMIZERS, "engine.muon")
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, "engine.optimizer")
HOOKS = _child(root.HOOKS, "engine.hooks")
RUNNERS = _child(root.RUNNERS, "engine.runner")


def short_type(part: dict) -> str:
    """Return a part's type without its scope."""
    kind = part.get("type", "")
    return getattr(kind, "__name__", str(kind)).rpartition(".")[2]
