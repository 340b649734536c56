# Table 7: B_Concat at every fusion.
_base_ = "tsf_p2a.py"

model = dict(
    neck=dict(changes=dict(o4=dict(inputs=["o3", "t4", "b4"], fusion="teabud_mm.BConcat")))
)
