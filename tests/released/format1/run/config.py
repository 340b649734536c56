custom_hooks = [
    dict(decay=0.9999, ramp_steps=2000, type='teabud_mm.StepEMAHook'),
    dict(epochs_without_mosaic=10, type='teabud_mm.FeedHook'),
]
data = 'golden_bud'
default_hooks = dict(
    checkpoint=dict(patience=100, type='teabud_mm.ProgressHook'),
    leaks=dict(crops_up_to=1000, type='teabud_mm.LeakHook'),
    logger=dict(ignore_last=False, interval=50, type='LoggerHook'),
    param_scheduler=dict(
        final_lr=0.01,
        min_warmup_batches=30,
        nominal_batch_size=None,
        type='teabud_mm.ScheduleHook',
        warmup_bias_lr=0,
        warmup_epochs=2,
        warmup_momentum=0.8))
default_scope = 'mmyolo'
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend='nccl'))
experiment_name = 'run_f9a1d4fa'
imgsz = 64
launcher = 'none'
load_from = None
log_processor = dict(by_epoch=True, window_size=50)
min_detections_per_label = 2
model = dict(
    backbone=dict(
        blocks=dict(
            p2=dict(num_units=0, type='teabud_mm.Residual'),
            p3=dict(type='teabud_mm.MERCA'),
            p4=dict(type='teabud_mm.Residual'),
            p5=dict(num_units=0, type='teabud_mm.Residual')),
        down_channels=[
            8,
            8,
            16,
            16,
            8,
        ],
        downs=dict(p2=dict(kernel_size=3, type='teabud_mm.Conv')),
        out_indices=(
            2,
            3,
            4,
        ),
        stage_channels=[
            8,
            16,
            16,
            8,
        ],
        stem=dict(kernel_size=4, stride=4, type='teabud_mm.Conv'),
        tail=[
            dict(type='teabud_mm.SPPF'),
        ],
        type='teabud_mm.YOLO11Backbone'),
    bbox_head=dict(
        head_module=dict(
            class_branch='depthwise',
            featmap_strides=[
                8,
                16,
            ],
            in_channels=[
                16,
                8,
            ],
            kernel_sizes=[],
            num_classes=1,
            start_small=True,
            type='teabud_mm.YOLO11HeadModule'),
        loss_bbox=dict(
            bbox_format='xyxy',
            iou_mode='ciou',
            loss_weight=7.5,
            reduction='sum',
            return_iou=False,
            type='IoULoss'),
        loss_cls=dict(
            loss_weight=0.5,
            reduction='none',
            type='mmdet.CrossEntropyLoss',
            use_sigmoid=True),
        loss_dfl=dict(
            loss_weight=0.375,
            reduction='mean',
            type='mmdet.DistributionFocalLoss'),
        type='teabud_mm.YOLO11Head'),
    data_preprocessor=dict(
        bgr_to_rgb=True,
        mean=[
            0.0,
            0.0,
            0.0,
        ],
        std=[
            255.0,
            255.0,
            255.0,
        ],
        type='teabud_mm.ColourJitterPreprocessor'),
    neck=dict(
        in_channels=[
            16,
            16,
            8,
        ],
        nodes=dict(
            o3=dict(
                block=dict(type='teabud_mm.Residual'),
                channels=16,
                inputs=[
                    'o4',
                    'b3',
                ]),
            o4=dict(
                block=dict(type='teabud_mm.Residual'),
                channels=8,
                inputs=[
                    'b5',
                    'b4',
                ])),
        outputs=[
            'o3',
            'o4',
        ],
        type='teabud_mm.GraphNeck'),
    test_cfg=dict(
        max_per_img=300,
        multi_label=True,
        nms=dict(iou_threshold=0.5, type='nms'),
        nms_pre=30000,
        score_thr=0.001),
    train_cfg=dict(
        assigner=dict(
            alpha=0.5,
            beta=6.0,
            min_side=8,
            topk=10,
            type='teabud_mm.SparseTaskAlignedAssigner')),
    type='YOLODetector')
optim_wrapper = dict(
    amp_devices=[
        'cuda',
    ],
    clip_grad=dict(max_norm=10.0),
    constructor='teabud_mm.RecipeOptimConstructor',
    optimizer=dict(lr=0.02, type='teabud_mm.Muon', weight_decay=0.05))
randomness = dict(seed=0)
recipe = 'field'
resume = False
runner_type = 'teabud_mm.TeabudRunner'
single_class = False
test_cfg = dict(type='TestLoop')
test_dataloader = dict(
    batch_size=8,
    dataset=dict(
        data='golden_bud',
        imgsz=64,
        metainfo=dict(classes=('synthetic bud', )),
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(scale=(
                64,
                64,
            ), type='YOLOv5KeepRatioResize'),
            dict(
                allow_scale_up=False,
                pad_val=dict(img=114),
                scale=(
                    64,
                    64,
                ),
                type='LetterResize'),
            dict(_scope_='mmdet', type='LoadAnnotations', with_bbox=True),
            dict(
                meta_keys=(
                    'img_id',
                    'img_path',
                    'ori_shape',
                    'img_shape',
                    'scale_factor',
                    'pad_param',
                    'ignored',
                ),
                type='mmdet.PackDetInputs'),
        ],
        single_class=False,
        split='val',
        test_mode=True,
        type='teabud_mm.PhotoDataset'),
    num_workers=0,
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(shuffle=False, type='DefaultSampler'))
test_evaluator = dict(type='teabud_mm.DetectionMetric')
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(scale=(
        64,
        64,
    ), type='YOLOv5KeepRatioResize'),
    dict(
        allow_scale_up=False,
        pad_val=dict(img=114),
        scale=(
            64,
            64,
        ),
        type='LetterResize'),
    dict(_scope_='mmdet', type='LoadAnnotations', with_bbox=True),
    dict(
        meta_keys=(
            'img_id',
            'img_path',
            'ori_shape',
            'img_shape',
            'scale_factor',
            'pad_param',
            'ignored',
        ),
        type='mmdet.PackDetInputs'),
]
train_cfg = dict(max_epochs=80, type='EpochBasedTrainLoop', val_interval=40)
train_dataloader = dict(
    batch_size=4,
    collate_fn=dict(type='teabud_mm.collate_samples'),
    dataset=dict(
        data='golden_bud',
        imgsz=64,
        metainfo=dict(classes=('synthetic bud', )),
        pipeline=[
            dict(
                cast=0.1,
                hsv=(
                    0,
                    0.3,
                    0.3,
                ),
                scale=0.25,
                turn=True,
                type='teabud_mm.MosaicAffine'),
        ],
        single_class=False,
        split='train',
        type='teabud_mm.PhotoDataset'),
    num_workers=0,
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(shuffle=True, type='DefaultSampler'))
val_cfg = dict(type='ValLoop')
val_dataloader = dict(
    batch_size=8,
    dataset=dict(
        data='golden_bud',
        imgsz=64,
        metainfo=dict(classes=('synthetic bud', )),
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(scale=(
                64,
                64,
            ), type='YOLOv5KeepRatioResize'),
            dict(
                allow_scale_up=False,
                pad_val=dict(img=114),
                scale=(
                    64,
                    64,
                ),
                type='LetterResize'),
            dict(_scope_='mmdet', type='LoadAnnotations', with_bbox=True),
            dict(
                meta_keys=(
                    'img_id',
                    'img_path',
                    'ori_shape',
                    'img_shape',
                    'scale_factor',
                    'pad_param',
                    'ignored',
                ),
                type='mmdet.PackDetInputs'),
        ],
        single_class=False,
        split='val',
        test_mode=True,
        type='teabud_mm.PhotoDataset'),
    num_workers=0,
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(shuffle=False, type='DefaultSampler'))
val_evaluator = dict(type='teabud_mm.DetectionMetric')
visualizer = dict(
    name='visualizer',
    type='mmdet.DetLocalVisualizer',
    vis_backends=[
        dict(type='LocalVisBackend'),
    ])
work_dir = 'run'
