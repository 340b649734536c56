_base_ = "yolo11n.py"

merca = dict(type="teabud_mm.MERCA")
model = dict(
    backbone=dict(
        blocks=dict(p2=merca, p3=merca, p4=merca, p5=merca),
        tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.DHTST")],
        out_indices=(1, 2, 3, 4),
    ),
    neck=dict(
        type="teabud_mm.BiFPN",
        in_channels=[64, 128, 128, 256],
        out_channels=64,
        block=dict(num_units=2),
    ),
    bbox_head=dict(head_module=dict(in_channels=[64, 64, 64])),
)
del merca
