# Shaped for the RK3588: widths in multiples of its 32 channels, and plain 3x3 convolutions.
_base_ = "yolo11n.py"

residual = dict(type="teabud_mm.Residual")
stage = dict(residual, _delete_=True)
no_block = dict(stage, num_units=0)
model = dict(
    backbone=dict(
        # Each 4x4 patch becomes one cell. A 3x3 stem at stride 2 would take a third of all cycles.
        stem=dict(type="teabud_mm.Conv", kernel_size=4, stride=4),
        downs=dict(p2=dict(type="teabud_mm.Conv", kernel_size=3)),
        down_channels=[32, 32, 64, 96, 64],
        stage_channels=[32, 64, 96, 64],
        blocks=dict(p2=no_block, p3=stage, p4=stage, p5=no_block),
        tail=[dict(type="teabud_mm.SPPF")],
    ),
    neck=dict(
        _delete_=True,
        type="teabud_mm.GraphNeck",
        in_channels=[64, 96, 64],
        nodes=dict(
            o4=dict(inputs=["b5", "b4"], channels=64, block=residual),
            o3=dict(inputs=["o4", "b3"], channels=64, block=residual),
        ),
        outputs=["o3", "o4"],
    ),
    bbox_head=dict(
        head_module=dict(
            in_channels=[64, 64], featmap_strides=[8, 16], kernel_sizes=[], start_small=True
        )
    ),
    train_cfg=dict(assigner=dict(min_side=8)),
    test_cfg=dict(nms=dict(iou_threshold=0.5)),
)
del residual, stage, no_block
