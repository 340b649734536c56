# Table 8: CSA in the backbone. The third input of o4 is fitted to the paper's count.
_base_ = "tsf_depthwise.py"

model = dict(
    neck=dict(
        block=dict(attention=None),
        changes=dict(o4=dict(inputs=["o3", "t4", "b4"], fusion="teabud_mm.BConcat")),
    )
)
