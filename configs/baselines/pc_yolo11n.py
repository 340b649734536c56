# TSF-Net's Tables 2 and 4 only cite it; the gate in SPPF closes its count.
_base_ = "../ablations/tsf/tsf_p234.py"

gated = dict(attention=dict(type="teabud_mm.CSA"))
model = dict(
    backbone=dict(
        blocks=dict(p2=gated, p3=gated),
        tail=[dict(gated, type="teabud_mm.SPPF"), dict(type="teabud_mm.C2PSA")],
    ),
    neck=dict(block=gated),
)
del gated
