# Table 5: P2A-BiFPN and CSA. Only the dense class branch gives the paper's count.
_base_ = "tsf_p2a.py"

gated = dict(attention=dict(type="teabud_mm.CSA"))
model = dict(
    backbone=dict(blocks=dict(p2=gated, p3=gated)),
    neck=dict(block=gated),
    bbox_head=dict(head_module=dict(class_branch="dense")),
)
del gated
