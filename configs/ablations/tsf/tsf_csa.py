# Table 5: CSA. A deep C3k2 takes none.
_base_ = "tsf_baseline.py"

gated = dict(attention=dict(type="teabud_mm.CSA"))
model = dict(backbone=dict(blocks=dict(p2=gated, p3=gated)), neck=dict(block=gated))
del gated
