"""Parameters and operations, counted as the papers count them."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from mmcv.cnn import ConvModule
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmengine.model import BaseModel
from mmyolo.models import RepVGGBlock
from torch import Tensor, nn

from teabud_mm.config.input_size import check_imgsz
from teabud_mm.models.heads import YOLO11Head
from teabud_mm.models.layers.yolov10 import LargeKernel
from teabud_mm.models.necks.graph import Node


@dataclass(frozen=True)
class Layer:
    name: str
    type: str
    output: tuple[int, ...]
    params: int
    gflops: float


@dataclass(frozen=True)
class Complexity:
    """Both counts include the DFL vector 0...15, as the papers' do.

    Attributes:
        fused_params: With each convolution's batch norm folded into a bias.
        gflops: Twice the multiply-adds of convolutions and linear layers, with one for each
            value that average pooling or upsampling touches. Attention's products are left out.
        deployed_params, deployed_gflops: Fused, and without YOLOv10's second head.
        size_mb: The weights in float16, the type of the papers' weight files.
    """

    fused_params: int
    params: int
    gflops: float
    deployed_params: int
    deployed_gflops: float
    size_mb: float
    classes: int
    imgsz: int
    layers: list[Layer]


def measure(detector: BaseModel, imgsz: int) -> Complexity:
    check_imgsz(imgsz)
    head = detector.bbox_head
    constants = head.head_module.reg_max if isinstance(head, YOLO11Head) else 0
    params = _count(detector) + constants
    detector = copy.deepcopy(detector).eval()
    head, training_only = (
        detector.bbox_head,
        getattr(detector.bbox_head, "one_to_many", nn.Module()),
    )
    for block in [module for module in detector.modules() if isinstance(module, RepVGGBlock)]:
        block.switch_to_deploy()
    folded_away = {
        part for x in detector.modules() if isinstance(x, LargeKernel) for part in x.small.modules()
    }
    operations: Counter[nn.Module] = Counter()
    shapes = {}

    def record(module: nn.Module, inputs: tuple, output: object) -> None:
        if isinstance(output, Tensor):
            shapes[module] = tuple(output.shape[1:])
            if module not in folded_away:
                operations[module] += _multiply_adds(module, inputs[0], output)

    for module in detector.modules():
        module.register_forward_hook(record)
    with torch.no_grad():
        maps = detector.extract_feat(torch.zeros(1, 3, imgsz, imgsz))
        for module in head.modules():
            if isinstance(module, BaseDenseHead):
                module(maps)

    def gflops(module: nn.Module) -> float:
        return 2 * sum(operations[part] for part in module.modules()) / 1e9

    def fused(module: nn.Module) -> int:
        parts = [part for part in module.modules() if part not in folded_away]
        norms = sum(x.out_channels for x in parts if isinstance(x, ConvModule) and x.with_norm)
        return sum(p.numel() for part in parts for p in part.parameters(recurse=False)) - norms

    return Complexity(
        fused_params=fused(detector) + constants,
        params=params,
        gflops=round(gflops(detector), 3),
        deployed_params=fused(detector) - fused(training_only) + constants,
        deployed_gflops=round(gflops(detector) - gflops(training_only), 3),
        size_mb=round(2 * params / 1e6, 2),
        classes=head.num_classes,
        imgsz=imgsz,
        layers=[
            Layer(
                name, _type_name(module), shapes[module], _count(module), round(gflops(module), 3)
            )
            for name, module in _layers(detector, shapes)
        ],
    )


def _count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _multiply_adds(module: nn.Module, source: Tensor, output: Tensor) -> int:
    if isinstance(module, nn.Conv2d | nn.Linear):
        return output.numel() * module.weight[0].numel()
    if isinstance(module, nn.AdaptiveAvgPool2d):
        return source.numel() + output.numel()
    if isinstance(module, nn.AvgPool2d | nn.Upsample):
        return output.numel()
    return 0


def _layers(module: nn.Module, shapes: dict, name: str = "") -> Iterator[tuple[str, nn.Module]]:
    """The outermost modules that give one tensor; a backbone stage is shown layer by layer."""
    if module in shapes and not (name.startswith("backbone") and type(module) is nn.Sequential):
        yield name, module
    else:
        for child_name, child in module.named_children():
            yield from _layers(child, shapes, f"{name}.{child_name}".lstrip("."))


def _type_name(module: nn.Module) -> str:
    return type(module.block if isinstance(module, Node) else module).__name__
