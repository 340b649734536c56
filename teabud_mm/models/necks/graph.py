"""A feature pyramid given as a table of nodes."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

from mmengine.model import BaseModule
from torch import Tensor, nn

from teabud_mm.errors import ConfigError
from teabud_mm.models.layers.conv import build_down
from teabud_mm.registry import MODELS


def _level(name: str) -> int:
    """A map's name ends in its pyramid level: ``t4`` has stride 2**4."""
    return int(name[-1])


def _needed(nodes: Mapping[str, dict], outputs: Sequence[str]) -> set[str]:
    needed, wanted = set(), list(outputs)
    while wanted:
        name = wanted.pop()
        if name in nodes and name not in needed:
            needed.add(name)
            wanted += nodes[name]["inputs"]
    return needed


class Node(nn.Module):
    """Bring the inputs to the node's level, fuse them, and run a block.

    A finer input is halved by the layer ``down``, to ``down_channels`` or else to its own width.
    """

    def __init__(
        self,
        name: str,
        widths: Mapping[str, int],
        inputs: Sequence[str],
        channels: int,
        block: dict,
        fusion: str = "teabud_mm.Concat",
        down: dict | None = None,
        down_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.resample = nn.ModuleList()
        widths = {source: widths[source] for source in inputs}
        for source in inputs:
            steps_down = _level(name) - _level(source)
            if steps_down > 1:
                raise ConfigError(f"{name} cannot read {source}, which is over one level finer")
            if steps_down == 1:
                width = down_channels or widths[source]
                self.resample.append(build_down(down, widths[source], width))
                widths[source] = width
            elif steps_down == 0:
                self.resample.append(nn.Identity())
            else:
                self.resample.append(nn.Upsample(scale_factor=2**-steps_down))
        self.fusion = MODELS.build(dict(type=fusion, in_channels=[widths[x] for x in inputs]))
        self.block = MODELS.build(
            dict(block, in_channels=self.fusion.out_channels, out_channels=channels)
        )

    def forward(self, maps: list[Tensor]) -> Tensor:
        aligned = [resample(x) for resample, x in zip(self.resample, maps, strict=True)]
        return self.block(self.fusion(aligned))


@MODELS.register_module()
class GraphNeck(BaseModule):
    """Compute named maps from the backbone's, which are ``b2`` (stride 4) to ``b5`` (stride 32).

    Args:
        in_channels: Widths of the backbone's maps; the last is ``b5``.
        nodes: For each name, the ``inputs``, ``channels``, ``block`` and ``fusion`` of a
            :class:`Node`. Their order is free.
        outputs: The maps to return. Nodes that they do not need are left out.
        changes: For a node's name, settings that replace or add to those in ``nodes``.

    Returns:
        From ``forward``, the maps that ``outputs`` names, in that order.

    Example:
        >>> top_down = dict(inputs=["b5", "b4"], channels=64, block=dict(type="teabud_mm.C3k2"))
        >>> neck = GraphNeck([128, 256], nodes=dict(o4=top_down), outputs=["o4"])
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        nodes: Mapping[str, dict],
        outputs: Sequence[str],
        init_cfg: dict | None = None,
        changes: Mapping[str, dict] | None = None,
    ) -> None:
        super().__init__(init_cfg)
        changes = changes or {}
        nodes = {x: {**nodes.get(x, {}), **changes.get(x, {})} for x in {*nodes, *changes}}
        self.inputs = [f"b{level}" for level in range(6 - len(in_channels), 6)]
        self.outputs = list(outputs)
        widths = dict(zip(self.inputs, in_channels, strict=True))
        self.nodes = nn.ModuleDict()
        # The names are sorted, so that a dumped config with reordered keys builds the same network.
        self.graph = {name: list(nodes[name]["inputs"]) for name in sorted(_needed(nodes, outputs))}
        for name in TopologicalSorter(self.graph).static_order():
            if name in nodes:
                self.nodes[name] = Node(name, widths, **nodes[name])
                widths[name] = nodes[name]["channels"]
            elif name not in self.inputs:
                raise ConfigError(f"the neck reads {name}, but the backbone gives {self.inputs}")

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        maps = dict(zip(self.inputs, inputs, strict=True))
        for name, node in self.nodes.items():
            maps[name] = node([maps[source] for source in self.graph[name]])
        return tuple(maps[name] for name in self.outputs)
