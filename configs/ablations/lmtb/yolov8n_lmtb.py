# Table 3. YOLOv8n has no C2PSA for DHTST to replace.
_base_ = "../../baselines/yolov8n.py"

model = dict(
    backbone=dict(
        blocks={stage: dict(type="teabud_mm.MERCA") for stage in ("p2", "p3", "p4", "p5")},
        out_indices=(1, 2, 3, 4),
    ),
    neck=dict(type="teabud_mm.BiFPN", in_channels=[32, 64, 128, 256], out_channels=64),
    bbox_head=dict(head_module=dict(in_channels=[64, 64, 64])),
)
