_base_ = ["_base_/models/teabud_large.py", "_base_/recipes/field.py"]

optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"backbone.features": dict(lr_mult=0.1)}))
