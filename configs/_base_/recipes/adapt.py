# For adapting a trained model to a handful of photos. When it is chosen for you, the epochs are
# set to make 240 steps.
_base_ = "field.py"

recipe = "adapt"
optim_wrapper = dict(optimizer=dict(lr=0.005))
default_hooks = dict(param_scheduler=dict(min_warmup_batches=10))
