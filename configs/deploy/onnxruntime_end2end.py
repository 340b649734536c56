# `dets` and `labels` after NMS, for programs of your own.
_base_ = "onnxruntime_raw.py"

codebase_config = dict(outputs="end2end")
