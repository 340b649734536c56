# Table 6: no stride-32 level.
_base_ = "tsf_baseline.py"

model = dict(
    neck=dict(outputs=["o3", "o4"]),
    bbox_head=dict(head_module=dict(in_channels=[64, 128], featmap_strides=[8, 16])),
)
