# YOLO11n under TSF-Net's recipe.
_base_ = ["../../_base_/models/yolo11n.py", "../../_base_/recipes/tsf_net.py"]

data = "wyteabud"
