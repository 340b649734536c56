# Box logits and scores of each level: the fastest form for `teabud predict` on a PC.
_base_ = "../_base_/deploy.py"

backend_config = dict(type="onnxruntime")
