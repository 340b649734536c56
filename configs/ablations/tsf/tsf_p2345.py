# Table 6: four levels.
_base_ = "tsf_p234.py"

model = dict(
    neck=dict(
        outputs=["o2", "o3", "o4", "o5"],
        changes=dict(
            o5=dict(inputs=["o4", "b5"], channels=256, block=dict(type="teabud_mm.C3k2", deep=True))
        ),
    ),
    bbox_head=dict(
        head_module=dict(in_channels=[32, 64, 128, 256], featmap_strides=[4, 8, 16, 32])
    ),
)
