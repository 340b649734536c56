# Table 9: coordinate attention in place of CSA.
_base_ = "../../tsf_net.py"

gated = dict(attention=dict(type="teabud_mm.CA"))
model = dict(backbone=dict(blocks=dict(p2=gated, p3=gated)), neck=dict(block=gated))
del gated
