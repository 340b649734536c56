# Tables 5 and 7: P2A-BiFPN.
_base_ = "tsf_baseline.py"

model = dict(
    backbone=dict(out_indices=(1, 2, 3, 4)),
    neck=dict(
        type="teabud_mm.P2ABiFPN", in_channels=[64, 128, 128, 256], out_channels=[32, 64, 128]
    ),
    bbox_head=dict(head_module=dict(in_channels=[32, 64, 128], featmap_strides=[4, 8, 16])),
)
