# Table 5: CSA and A2C2f.
_base_ = "tsf_a2c2f.py"

gated = dict(attention=dict(type="teabud_mm.CSA"))
model = dict(backbone=dict(blocks=dict(p2=gated, p3=gated)), neck=dict(block=gated))
del gated
