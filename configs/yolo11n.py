# The baseline of both papers, under the recipe of YOLO-LMTB.
_base_ = ["_base_/models/yolo11n.py", "_base_/recipes/yolo_lmtb.py"]
