_base_ = "../yolo11n.py"

model = dict(
    backbone=dict(
        down_channels=[64, 128, 256, 512, 512],
        stage_channels=[256, 512, 512, 512],
        blocks=dict(p2=dict(deep=True), p3=dict(deep=True)),
    ),
    neck=dict(in_channels=[512, 512, 512], out_channels=[256, 512, 512], block=dict(deep=True)),
    bbox_head=dict(head_module=dict(in_channels=[256, 512, 512])),
)
