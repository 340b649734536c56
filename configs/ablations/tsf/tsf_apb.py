# Tables 5, 8 and 9: P2A-BiFPN and A2C2f.
_base_ = "tsf_apb_dense.py"

model = dict(bbox_head=dict(head_module=dict(class_branch="depthwise")))
