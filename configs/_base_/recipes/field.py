# From scratch, on a few hundred photos of a canopy. docs/edge.md gives what each choice is worth.
_base_ = "../runtime.py"

recipe = "field"
train_cfg = dict(max_epochs=100)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        pipeline=[
            dict(type="teabud_mm.MosaicAffine", scale=0.25, hsv=(0, 0.3, 0.3), cast=0.1, turn=True)
        ]
    ),
)
optim_wrapper = dict(optimizer=dict(type="teabud_mm.Muon", lr=0.02, weight_decay=0.05))
default_hooks = dict(
    param_scheduler=dict(
        nominal_batch_size=None, warmup_epochs=2, min_warmup_batches=30, warmup_bias_lr=0
    )
)
