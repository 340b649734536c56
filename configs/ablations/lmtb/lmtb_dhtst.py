# Tables 4 and 5: DHTST.
_base_ = "../../yolo11n.py"

model = dict(backbone=dict(tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.DHTST")]))
