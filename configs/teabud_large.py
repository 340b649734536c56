_base_ = ["_base_/models/teabud_large.py", "_base_/recipes/field.py"]

train_cfg = dict(max_epochs=70)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"backbone.features": dict(lr_mult=0.1)}))
