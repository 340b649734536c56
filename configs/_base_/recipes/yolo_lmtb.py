# YOLO-LMTB, section 3.2. The momentum is as printed; it may be a slip for the usual 0.937.
_base_ = "../runtime.py"

recipe = "yolo_lmtb"
train_cfg = dict(max_epochs=300)
train_dataloader = dict(batch_size=32)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.01, momentum=0.973, weight_decay=1e-5, nesterov=True)
)
