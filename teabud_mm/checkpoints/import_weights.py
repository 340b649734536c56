"""An Ultralytics YOLO11 ``.pt`` as one of our checkpoints."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from mmengine import Config
from torch import nn

from teabud_mm.annotations.leaks.seen import SeenPhotos
from teabud_mm.checkpoints.foreign_pickle import Placeholder, named_modules, read_without_code
from teabud_mm.checkpoints.format import Checkpoint, write_checkpoint
from teabud_mm.config.building import build_detector
from teabud_mm.config.loading import load_config
from teabud_mm.errors import UserError
from teabud_mm.files import refuse_existing
from teabud_mm.models.layers import Conv

CONFIGS = ("yolo11n", "yolo11s", "yolo11m")
# Our modules' names, and their rows in Ultralytics' table of layers.
LAYERS = {
    "backbone.stem": 0,
    **{f"backbone.stages.p{2 + n // 2}.{n % 2}": n + 1 for n in range(8)},
    "backbone.stages.p5.2": 9,
    "backbone.stages.p5.3": 10,
    "neck.nodes.t4.block": 13,
    "neck.nodes.o3.block": 16,
    "neck.nodes.o4.resample.0": 17,
    "neck.nodes.o4.block": 19,
    "neck.nodes.o5.resample.0": 20,
    "neck.nodes.o5.block": 22,
    "bbox_head.head_module": 23,
}
PARTS = dict(entry="cv1", first="cv1", second="cv2", bypass="cv2", merge="cv2", units="m")
PARTS |= dict(block="m.0", attention="attn", position="pe", project="proj", feed_forward="ffn")
PARTS |= dict(reg_preds="cv2", cls_preds="cv3")
THEIR_DECODER = "model.23.dfl.conv.weight"


def their_name(name: str) -> str:
    layer = next(prefix for prefix in LAYERS if name.startswith(prefix + "."))
    rest = re.sub(r"(units\.\d)\.merge", r"\1.cv3", name[len(layer) + 1 :])
    return ".".join(["model", str(LAYERS[layer]), *(PARTS.get(x, x) for x in rest.split("."))])


class Imported(NamedTuple):
    config: str
    cfg: Config
    detector: nn.Module
    classes: tuple[str, ...]


def as_our_detector(content: Any, source: Path) -> Imported:
    refusal = f"{source} is not an unfused Ultralytics YOLO11 detector of scale n, s or m"
    try:
        model = content.get("ema") or content["model"]
        modules = dict(named_modules(model))
        tensors = {
            prefix + name: tensor
            for prefix, module in modules.items()
            for name, tensor in {**module.state["_parameters"], **module.state["_buffers"]}.items()
            if tensor is not None and prefix + name != THEIR_DECODER
        }
        shapes = {name: tensor.shape for name, tensor in tensors.items()}
        names = model.state["names"]
        classes = tuple(str(names[index]) for index in range(len(tensors["model.23.cv3.0.2.bias"])))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise UserError(refusal) from error

    for config in CONFIGS:
        cfg = load_config(config)
        cfg.model.bbox_head.head_module.num_classes = len(classes)
        ours = build_detector(cfg)
        if shapes == {their_name(name): x.shape for name, x in ours.state_dict().items()}:
            break
    else:
        raise UserError(refusal)
    _compare_activations(ours, modules, source)
    ours.load_state_dict({name: tensors[their_name(name)] for name in ours.state_dict()})
    return Imported(config, cfg, ours, classes)


def import_weights(source: Path, target: Path) -> tuple[str, tuple[str, ...]]:
    """Write the checkpoint, and return the name of its config and its classes."""
    refuse_existing(target)
    content = read_without_code(source)
    config, cfg, ours, classes = as_our_detector(content, source)
    trained = content["train_args"] if isinstance(content.get("train_args"), dict) else {}
    cfg.data, cfg.single_class = f"the data of {source.name}", trained.get("single_cls") is True
    if type(trained.get("imgsz")) is int:
        cfg.imgsz = -(-trained["imgsz"] // 32) * 32
    checkpoint = Checkpoint.of(cfg, classes, ours.state_dict(), epoch=0, seen=SeenPhotos())
    write_checkpoint(checkpoint.to_dict(), target)
    return config, classes


def _compare_activations(ours: nn.Module, theirs: dict[str, Placeholder], source: Path) -> None:
    """Tensors of the same shapes may still have been trained around another activation."""
    for name, module in ours.named_modules():
        if isinstance(module, Conv):
            expected = type(getattr(module, "activate", nn.Identity())).__name__
            found = type(theirs.get(their_name(f"{name}.act") + ".")).__name__
            if found != expected:
                raise UserError(f"{source} has {found} in {name}, where YOLO11 has {expected}")
