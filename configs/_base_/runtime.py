# Everything but the model and the optimizer. The runner spreads the first values to the
# places that need them, and takes the classes from the data.
data = "golden_bud"
single_class = False
# None means 640, unless the recipe is `field` or `adapt`. These choose a size from the labels, or
# tiles of photos that are resized by `tile_scale`.
imgsz = None
tile_scale = None

# If no recipe is named and this config's is unchanged, a small set gets one that suits it.
auto_recipe = True

# How to read the labels: their encoding if it is not UTF-8, and whether many photos without a label
# file are "background", or ones to "skip".
encoding = None
unlabelled = None

# True scores val photos that are also trained on, for repeating a paper's leaky split.
allow_leaks = False

# The model's `max_per_img` is raised to this many times the labels of the densest image.
min_detections_per_label = 2

# MMYOLO's stock steps: mmdeploy and DetInferencer look for them by name.
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="YOLOv5KeepRatioResize", scale=(640, 640)),
    dict(type="LetterResize", scale=(640, 640), allow_scale_up=False, pad_val=dict(img=114)),
    dict(type="LoadAnnotations", with_bbox=True, _scope_="mmdet"),
    dict(
        type="mmdet.PackDetInputs",
        meta_keys=(
            "img_id",
            "img_path",
            "ori_shape",
            "img_shape",
            "scale_factor",
            "pad_param",
            "ignored",
        ),
    ),
]

# num_workers=None means none on a CPU, and up to 8 with CUDA.
train_dataloader = dict(
    num_workers=None,
    sampler=dict(type="DefaultSampler", shuffle=True),
    collate_fn=dict(type="teabud_mm.collate_samples"),
    dataset=dict(
        type="teabud_mm.PhotoDataset",
        split="train",
        pipeline=[
            dict(
                type="teabud_mm.MosaicAffine",
                mosaic=1.0,
                scale=0.5,
                translate=0.1,
                flip=0.5,
                hsv=(0.015, 0.7, 0.4),
            )
        ],
    ),
)
val_dataloader = dict(
    batch_size=8,
    num_workers=None,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="teabud_mm.PhotoDataset", split="val", test_mode=True, pipeline=test_pipeline
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="teabud_mm.DetectionMetric")
test_evaluator = val_evaluator

train_cfg = dict(type="EpochBasedTrainLoop", val_interval=1)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

optim_wrapper = dict(
    type="OptimWrapper",
    constructor="teabud_mm.RecipeOptimConstructor",
    clip_grad=dict(max_norm=10.0),
    amp_devices=["cuda"],
)
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, ignore_last=False),
    param_scheduler=dict(
        type="teabud_mm.ScheduleHook",
        nominal_batch_size=64,
        final_lr=0.01,
        warmup_epochs=3,
        min_warmup_batches=100,
        warmup_bias_lr=0.1,
        warmup_momentum=0.8,
    ),
    checkpoint=dict(type="teabud_mm.CheckpointHook", patience=100),
)
custom_hooks = [
    dict(type="teabud_mm.StepEMAHook", decay=0.9999, ramp_steps=2000),
    dict(type="teabud_mm.MosaicSwitchHook", epochs_without_mosaic=10),
]

default_scope = "mmyolo"
runner_type = "teabud_mm.TeabudRunner"
randomness = dict(seed=0)
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend="nccl"))
visualizer = dict(
    type="mmdet.DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")]
)
log_processor = dict(window_size=50, by_epoch=True)
load_from = None
resume = False
