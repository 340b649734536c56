# For a PC: a pretrained ResNet-18 up to stride 16, under a wider form of the edge model's neck.
_base_ = "teabud_edge.py"

model = dict(
    # These are the statistics of ImageNet, on which the backbone was trained.
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),
    backbone=dict(
        _delete_=True,
        type="teabud_mm.TimmBackbone",
        architecture="resnet18",
        pretrained="timm/resnet18.a1_in1k",
        out_indices=(2, 3),
        frozen_stages=1,
        tail=[
            dict(type="teabud_mm.Conv", in_channels=256, out_channels=128, kernel_size=3, stride=2),
            dict(type="teabud_mm.SPPF", channels=128),
        ],
    ),
    neck=dict(
        in_channels=[128, 256, 128],
        nodes=dict(o4=dict(channels=128), o3=dict(channels=96)),
        outputs=["o3", "o4", "b5"],
    ),
    bbox_head=dict(head_module=dict(in_channels=[96, 128, 128], featmap_strides=[8, 16, 32])),
)
