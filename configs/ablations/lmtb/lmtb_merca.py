# Tables 1, 4 and 5: MERCA in the backbone.
_base_ = "../../yolo11n.py"

model = dict(
    backbone=dict(
        blocks={stage: dict(type="teabud_mm.MERCA") for stage in ("p2", "p3", "p4", "p5")}
    )
)
