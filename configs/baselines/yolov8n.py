# From our blocks, so that it starts and trains as the other rows do.
_base_ = "../yolo11n.py"

model = dict(
    backbone=dict(
        stage_channels=[32, 64, 128, 256],
        blocks=dict(
            p2=dict(_delete_=True, type="teabud_mm.C2f"),
            p3=dict(_delete_=True, type="teabud_mm.C2f", num_units=2),
            p4=dict(_delete_=True, type="teabud_mm.C2f", num_units=2),
            p5=dict(_delete_=True, type="teabud_mm.C2f"),
        ),
        tail=[dict(type="teabud_mm.SPPF")],
    ),
    neck=dict(
        in_channels=[64, 128, 256],
        block=dict(type="teabud_mm.C2f", shortcut=False),
        changes=dict(o5=dict(block=dict(type="teabud_mm.C2f", shortcut=False))),
    ),
    bbox_head=dict(head_module=dict(class_branch="dense")),
)
