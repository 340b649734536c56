"""The wiring of the three published necks.

Names: ``b`` backbone, ``l`` lateral, ``t`` top-down, ``o`` output; the digit is the level.
``block`` is the config of the block in each node. ``outputs`` and ``changes`` are
``GraphNeck``'s, and make the variants of the ablations.
"""

from collections.abc import Sequence

from teabud_mm.models.necks.graph import GraphNeck
from teabud_mm.registry import MODELS

C3K2 = dict(type="teabud_mm.C3k2")


@MODELS.register_module()
class YOLO11PAFPN(GraphNeck):
    """YOLO11's neck: strides 8, 16 and 32, in and out.

    Args:
        in_channels: The widths of the backbone's three maps.
        out_channels: The widths of the three outputs.
        block: The config of each node's block. The deepest node takes it without ``attention``.

    Example:
        >>> neck = YOLO11PAFPN([128, 128, 256], block=dict(type="teabud_mm.MERCA"))
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: Sequence[int] = (64, 128, 256),
        block: dict = C3K2,
        init_cfg: dict | None = None,
        outputs: Sequence[str] = ("o3", "o4", "o5"),
        changes: dict | None = None,
    ) -> None:
        width3, width4, width5 = out_channels
        # TSF-Net's parameter counts come out only if the deepest node has no gate.
        deepest = {key: value for key, value in block.items() if key != "attention"}
        nodes = dict(
            t4=dict(inputs=["b5", "b4"], channels=width4, block=block),
            o3=dict(inputs=["t4", "b3"], channels=width3, block=block),
            o4=dict(inputs=["o3", "t4"], channels=width4, block=block),
            o5=dict(inputs=["o4", "b5"], channels=width5, block=dict(deepest, deep=True)),
        )
        super().__init__(in_channels, nodes, outputs, init_cfg, changes)


@MODELS.register_module()
class BiFPN(GraphNeck):
    """YOLO-LMTB's neck (2.2.3): strides 4 to 32 in; 8, 16 and 32 out, all of one width.

    Args:
        in_channels: The widths of the backbone's four maps.
        out_channels: The width of every output.

    Example:
        >>> neck = BiFPN([64, 128, 128, 256], out_channels=64)
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: int = 64,
        block: dict = dict(C3K2, num_units=2),  # noqa: B006
        init_cfg: dict | None = None,
        outputs: Sequence[str] = ("o3", "o4", "o5"),
        changes: dict | None = None,
    ) -> None:
        lateral = dict(channels=out_channels, block=dict(type="teabud_mm.Conv"))
        fused = dict(
            channels=out_channels,
            block=block,
            fusion="teabud_mm.WeightedSum",
            down_channels=out_channels,
        )
        nodes = dict(
            l3=dict(lateral, inputs=["b3"]),
            l4=dict(lateral, inputs=["b4"]),
            l5=dict(lateral, inputs=["b5"]),
            t4=dict(fused, inputs=["l5", "l4"]),
            t3=dict(fused, inputs=["t4", "l3"]),
            o3=dict(fused, inputs=["b2", "l3", "t3"]),
            o4=dict(fused, inputs=["o3", "l4", "t4"]),
            o5=dict(fused, inputs=["o4", "l5"]),
        )
        super().__init__(in_channels, nodes, outputs, init_cfg, changes)


@MODELS.register_module()
class P2ABiFPN(GraphNeck):
    """TSF-Net's neck (2.1, Figure 2): strides 4 to 32 in; 4, 8 and 16 out.

    Args:
        in_channels: The widths of the backbone's four maps.
        out_channels: The widths of the three outputs.

    Example:
        >>> neck = P2ABiFPN([64, 128, 128, 256], out_channels=[32, 64, 128])
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: Sequence[int] = (32, 64, 128),
        block: dict = C3K2,
        init_cfg: dict | None = None,
        outputs: Sequence[str] = ("o2", "o3", "o4"),
        changes: dict | None = None,
    ) -> None:
        width2, width3, width4 = out_channels
        weighted = dict(block=block, fusion="teabud_mm.BConcat")
        nodes = dict(
            t4=dict(weighted, inputs=["b5", "b4"], channels=width4),
            t3=dict(weighted, inputs=["t4", "b3"], channels=width3),
            o2=dict(weighted, inputs=["t3", "b2"], channels=width2),
            o3=dict(weighted, inputs=["o2", "t3", "b3"], channels=width3),
            # The paper spares the deepest fusion its weights.
            o4=dict(block=block, inputs=["o3", "t4"], channels=width4),
        )
        super().__init__(in_channels, nodes, outputs, init_cfg, changes)
