# Table 8: CSA in the neck. The third input of o4 is fitted to the paper's count.
_base_ = "tsf_depthwise.py"

model = dict(
    backbone=dict(blocks=dict(p2=dict(attention=None), p3=dict(attention=None))),
    neck=dict(changes=dict(o4=dict(inputs=["o3", "t4", "b4"], fusion="teabud_mm.BConcat"))),
)
