# TSF-Net without CSA. Not in the paper: it shows what the dense class branch alone gains.
_base_ = "../../tsf_net.py"

model = dict(
    backbone=dict(blocks=dict(p2=dict(attention=None), p3=dict(attention=None))),
    neck=dict(block=dict(attention=None)),
)
