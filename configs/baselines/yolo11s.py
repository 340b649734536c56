_base_ = "../yolo11n.py"

model = dict(
    backbone=dict(down_channels=[32, 64, 128, 256, 512], stage_channels=[128, 256, 256, 512]),
    neck=dict(in_channels=[256, 256, 512], out_channels=[128, 256, 512]),
    bbox_head=dict(head_module=dict(in_channels=[128, 256, 512])),
)
