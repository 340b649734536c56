# TSF-Net, section 3.2. The paper names no optimizer; docs/training.md says what that leaves open.
_base_ = "../runtime.py"

recipe = "tsf_net"
train_cfg = dict(max_epochs=200)
train_dataloader = dict(batch_size=16)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.001, momentum=0.937, weight_decay=5e-4, nesterov=True)
)
