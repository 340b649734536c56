# The edge model, over the wide range of zoom and colour that the starter weights are trained on.
_base_ = "teabud_edge.py"

single_class = True
augment = dict(scale=0.5, hsv=(0.03, 0.5, 0.4), cast=0.15, turn=True)
train_dataloader = dict(dataset=dict(pipeline=[dict(type="teabud_mm.MosaicAffine", **augment)]))
train_cfg = dict(max_epochs=150, val_interval=150)
del augment
