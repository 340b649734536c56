# Table 1: MERCA in the neck.
_base_ = "../../yolo11n.py"

model = dict(neck=dict(block=dict(type="teabud_mm.MERCA")))
