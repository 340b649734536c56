# Tables 6 and 7: strides 4, 8 and 16, with plain concatenation.
_base_ = "tsf_p2a.py"

plain = dict(fusion="teabud_mm.Concat")
model = dict(
    neck=dict(changes=dict(t4=plain, t3=plain, o2=plain, o3=dict(plain, inputs=["o2", "t3"])))
)
del plain
