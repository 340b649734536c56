# Table 3. The paper gives no layout; this one is fitted to its counts.
_base_ = "yolov8n_lmtb.py"

model = dict(
    backbone=dict(
        blocks=dict(p2=dict(expand_ratio=0.25), p3=dict(expand_ratio=0.25)),
        downs=dict(p4=dict(type="teabud_mm.SCDown"), p5=dict(type="teabud_mm.SCDown")),
        tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.DHTST")],
    ),
    neck=dict(changes=dict(o5=dict(block=dict(_delete_=True, type="teabud_mm.C2fCIB")))),
    bbox_head=dict(type="teabud_mm.YOLOv10Head", head_module=dict(class_branch="depthwise")),
    test_cfg=dict(nms=dict(iou_threshold=1.0)),
)
