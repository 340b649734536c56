# Tables 4 and 5: all but DHTST.
_base_ = "../../yolo_lmtb.py"

model = dict(backbone=dict(tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.C2PSA")]))
