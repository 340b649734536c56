# TSF-Net with YOLO11's class branch. Not in the paper: it shows what CSA alone gains.
_base_ = "../../tsf_net.py"

model = dict(bbox_head=dict(head_module=dict(class_branch="depthwise")))
