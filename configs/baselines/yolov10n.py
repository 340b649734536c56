# At an IoU of 1, NMS suppresses nothing.
_base_ = "yolov8n.py"

model = dict(
    backbone=dict(
        downs=dict(p4=dict(type="teabud_mm.SCDown"), p5=dict(type="teabud_mm.SCDown")),
        tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.C2PSA")],
    ),
    neck=dict(
        changes=dict(
            o5=dict(
                down=dict(type="teabud_mm.SCDown"),
                block=dict(_delete_=True, type="teabud_mm.C2fCIB", large_kernel=True),
            )
        )
    ),
    bbox_head=dict(type="teabud_mm.YOLOv10Head", head_module=dict(class_branch="depthwise")),
    test_cfg=dict(nms=dict(iou_threshold=1.0)),
)
