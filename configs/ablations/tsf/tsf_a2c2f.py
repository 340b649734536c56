# Table 5: A2C2f, which also takes the place of C2PSA.
_base_ = "tsf_baseline.py"

model = dict(
    backbone=dict(
        blocks=dict(
            p4=dict(_delete_=True, type="teabud_mm.A2C2f", areas=4),
            p5=dict(_delete_=True, type="teabud_mm.A2C2f", areas=1),
        ),
        tail=[dict(type="teabud_mm.SPPF")],
    )
)
