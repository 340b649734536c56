"""The one backbone of all the detectors."""

from collections.abc import Mapping, Sequence

from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from teabud_mm.errors import ConfigError
from teabud_mm.models.layers.conv import build_down
from teabud_mm.registry import MODELS

STAGES = ("p2", "p3", "p4", "p5")


@MODELS.register_module()
class YOLO11Backbone(BaseModule):
    """A stem, then four stages that each halve the map and run a block.

    Args:
        blocks: Config of the block of each stage, ``p2`` (stride 4) to ``p5`` (stride 32).
            It is given ``in_channels`` and ``out_channels``.
        tail: Configs of the layers that end the last stage. Each is given ``channels``.
        down_channels: Width of the stem and of each stage's strided convolution.
        stage_channels: Width of each stage's output.
        out_indices: The maps to return. As in MMYOLO, 0 is the stem and 4 the last stage.
        downs: For a stage, the config of a layer in place of its strided convolution.
        frozen_stages: The stem and the stages up to this index do not train; -1 freezes none.
        norm_eval: No batch norm updates its statistics.
        stem: The config of a layer in place of the stem's convolution.

    Returns:
        From ``forward``, a tuple of the maps in ``out_indices``.

    Example:
        >>> backbone = YOLO11Backbone({stage: dict(type="teabud_mm.MERCA") for stage in STAGES})
        >>> [x.shape[1] for x in backbone(torch.zeros(2, 3, 64, 64))]
        [128, 128, 256]
    """

    def __init__(
        self,
        blocks: Mapping[str, dict],
        tail: Sequence[dict] = (),
        down_channels: Sequence[int] = (16, 32, 64, 128, 256),
        stage_channels: Sequence[int] = (64, 128, 128, 256),
        out_indices: Sequence[int] = (2, 3, 4),
        init_cfg: dict | None = None,
        downs: Mapping[str, dict] | None = None,
        frozen_stages: int = -1,
        norm_eval: bool = False,
        stem: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if set(blocks) != set(STAGES):
            raise ConfigError(f"blocks needs the keys {STAGES}, not {tuple(blocks)}")
        if not out_indices or not set(out_indices) <= set(range(len(STAGES) + 1)):
            raise ConfigError(f"out_indices run from 0 to {len(STAGES)}, not {out_indices}")
        if not -1 <= frozen_stages <= len(STAGES):
            raise ConfigError(f"frozen_stages runs from -1 to {len(STAGES)}, not {frozen_stages}")
        self.out_indices, self.frozen_stages, self.norm_eval = out_indices, frozen_stages, norm_eval
        self.stem = build_down(stem, 3, down_channels[0])
        self.stages = nn.ModuleDict()
        width = down_channels[0]
        for name, down, out in zip(STAGES, down_channels[1:], stage_channels, strict=True):
            layers = [
                build_down((downs or {}).get(name), width, down),
                MODELS.build(dict(blocks[name], in_channels=down, out_channels=out)),
            ]
            if name == STAGES[-1]:
                layers += [MODELS.build(dict(layer, channels=out)) for layer in tail]
            self.stages[name] = nn.Sequential(*layers)
            width = out
        # This is done here, because the optimizer is built before train() is called.
        for stage in self._frozen():
            stage.requires_grad_(False)
        self.train()

    def _frozen(self) -> list[nn.Module]:
        stages: list[nn.Module] = [self.stem, *self.stages.values()]
        return stages[: self.frozen_stages + 1]

    def train(self, mode: bool = True) -> "YOLO11Backbone":
        super().train(mode)
        norms = [module for module in self.modules() if isinstance(module, _BatchNorm)]
        for module in self._frozen() + (norms if self.norm_eval else []):
            module.eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if images.shape[2] % 32 or images.shape[3] % 32:
            raise ValueError(f"input sides must be multiples of 32, not {tuple(images.shape[2:])}")
        maps = [self.stem(images)]
        for stage in self.stages.values():
            maps.append(stage(maps[-1]))
        return tuple(maps[index] for index in self.out_indices)
