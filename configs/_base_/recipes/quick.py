# For a few hundred images, on which the papers' recipes take too few optimizer steps.
_base_ = "../runtime.py"

recipe = "quick"
train_cfg = dict(max_epochs=100)
train_dataloader = dict(batch_size=8)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=0.002, betas=(0.937, 0.999), weight_decay=5e-4)
)
default_hooks = dict(param_scheduler=dict(nominal_batch_size=None))
