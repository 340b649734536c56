model = dict(
    type="YOLODetector",
    data_preprocessor=dict(
        type="teabud_mm.ColourJitterPreprocessor",
        mean=[0.0, 0.0, 0.0],
        std=[255.0, 255.0, 255.0],
        bgr_to_rgb=True,
    ),
    backbone=dict(
        type="teabud_mm.YOLO11Backbone",
        down_channels=[16, 32, 64, 128, 256],
        stage_channels=[64, 128, 128, 256],
        blocks=dict(
            p2=dict(type="teabud_mm.C3k2", expand_ratio=0.25),
            p3=dict(type="teabud_mm.C3k2", expand_ratio=0.25),
            p4=dict(type="teabud_mm.C3k2", deep=True),
            p5=dict(type="teabud_mm.C3k2", deep=True),
        ),
        tail=[dict(type="teabud_mm.SPPF"), dict(type="teabud_mm.C2PSA")],
        out_indices=(2, 3, 4),
    ),
    neck=dict(
        type="teabud_mm.YOLO11PAFPN",
        in_channels=[128, 128, 256],
        out_channels=[64, 128, 256],
        block=dict(type="teabud_mm.C3k2"),
    ),
    bbox_head=dict(
        type="teabud_mm.YOLO11Head",
        head_module=dict(
            type="teabud_mm.YOLO11HeadModule",
            num_classes=1,  # The runner sets it from the data.
            in_channels=[64, 128, 256],
            featmap_strides=[8, 16, 32],
            class_branch="depthwise",
        ),
        loss_cls=dict(
            type="mmdet.CrossEntropyLoss", use_sigmoid=True, reduction="none", loss_weight=0.5
        ),
        loss_bbox=dict(
            type="IoULoss",
            iou_mode="ciou",
            bbox_format="xyxy",
            reduction="sum",
            loss_weight=7.5,
            return_iou=False,
        ),
        # 1.5 on the mean of the four sides.
        loss_dfl=dict(type="mmdet.DistributionFocalLoss", reduction="mean", loss_weight=1.5 / 4),
    ),
    train_cfg=dict(
        assigner=dict(type="teabud_mm.SparseTaskAlignedAssigner", topk=10, alpha=0.5, beta=6.0)
    ),
    test_cfg=dict(
        multi_label=True,
        score_thr=0.001,
        nms_pre=30000,
        nms=dict(type="nms", iou_threshold=0.7),
        max_per_img=300,
    ),
)
