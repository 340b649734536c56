_base_ = "yolo11n.py"

with_csa = dict(attention=dict(type="teabud_mm.CSA"))
model = dict(
    backbone=dict(
        blocks=dict(
            p2=with_csa,
            p3=with_csa,
            p4=dict(_delete_=True, type="teabud_mm.A2C2f", areas=4),
            p5=dict(_delete_=True, type="teabud_mm.A2C2f", areas=1),
        ),
        tail=[dict(type="teabud_mm.SPPF")],
        out_indices=(1, 2, 3, 4),
    ),
    neck=dict(
        type="teabud_mm.P2ABiFPN",
        in_channels=[64, 128, 128, 256],
        out_channels=[32, 64, 128],
        block=with_csa,
    ),
    bbox_head=dict(
        head_module=dict(
            in_channels=[32, 64, 128], featmap_strides=[4, 8, 16], class_branch="dense"
        )
    ),
)
del with_csa
