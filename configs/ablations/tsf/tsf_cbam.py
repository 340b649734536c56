# Table 9: CBAM in place of CSA.
_base_ = "../../tsf_net.py"

gated = dict(attention=dict(type="teabud_mm.CBAM"))
model = dict(backbone=dict(blocks=dict(p2=gated, p3=gated)), neck=dict(block=gated))
del gated
