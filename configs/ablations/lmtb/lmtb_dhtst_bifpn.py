# Tables 4 and 5: all but MERCA.
_base_ = "../../yolo_lmtb.py"

model = dict(
    backbone=dict(blocks={stage: dict(type="teabud_mm.C3k2") for stage in ("p2", "p3", "p4", "p5")})
)
