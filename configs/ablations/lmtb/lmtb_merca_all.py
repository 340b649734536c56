# Table 1: MERCA in the backbone and the neck.
_base_ = "lmtb_merca.py"

model = dict(neck=dict(block=dict(type="teabud_mm.MERCA")))
