# In the neck, A2C2f has C3k units and no attention.
_base_ = "../yolo11n.py"

model = dict(
    backbone=dict(
        blocks=dict(
            p4=dict(_delete_=True, type="teabud_mm.A2C2f", areas=4),
            p5=dict(_delete_=True, type="teabud_mm.A2C2f", areas=1),
        ),
        tail=[],
    ),
    neck=dict(
        block=dict(type="teabud_mm.A2C2f", areas=None, num_units=1),
        changes=dict(o5=dict(block=dict(type="teabud_mm.C3k2", deep=True))),
    ),
)
