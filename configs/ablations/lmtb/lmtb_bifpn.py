# Tables 4 and 5: BiFPN.
_base_ = "lmtb_dhtst_bifpn.py"

model = dict(backbone=dict(tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.C2PSA")]))
