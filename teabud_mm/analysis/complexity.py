"""Parameters and operations, counted as the papers count them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from mmcv.cnn import ConvModule
from mmengine.model import BaseModel
from torch import Tensor, nn

from teabud_mm.engine.config import check_imgsz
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
        size_mb: The weights in float16, the type of the papers' weight files.
    """

    fused_params: int
    params: int
    gflops: float
    size_mb: float
    classes: int
    imgsz: int
    layers: list[Layer]


def measure(detector: BaseModel, imgsz: int) -> Complexity:
    check_imgsz(imgsz)
    operations: Counter[nn.Module] = Counter()
    shapes = {}

    def record(module: nn.Module, inputs: tuple, output: object) -> None:
        if isinstance(output, Tensor):
            shapes[module] = tuple(output.shape[1:])
            operations[module] += _multiply_adds(module, inputs[0], output)

    hooks = [module.register_forward_hook(record) for module in detector.modules()]
    with torch.no_grad():
        detector.eval()(torch.zeros(1, 3, imgsz, imgsz))
    for hook in hooks:
        hook.remove()

    def gflops(module: nn.Module) -> float:
        return round(2 * sum(operations[part] for part in module.modules()) / 1e9, 3)

    head = detector.bbox_head.head_module
    params = _count(detector) + head.reg_max
    folded = sum(
        module.out_channels
        for module in detector.modules()
        if isinstance(module, ConvModule) and module.with_norm
    )
    return Complexity(
        fused_params=params - folded,
        params=params,
        gflops=gflops(detector),
        size_mb=round(2 * params / 1e6, 2),
        classes=head.num_classes,
        imgsz=imgsz,
        layers=[
            Layer(name, _type_name(module), shapes[module], _count(module), gflops(module))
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
