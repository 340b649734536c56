# Tables 4 and 5: MERCA and DHTST.
_base_ = "lmtb_merca.py"

model = dict(backbone=dict(tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.DHTST")]))
