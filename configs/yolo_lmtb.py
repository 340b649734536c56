_base_ = ["_base_/models/yolo_lmtb.py", "_base_/recipes/yolo_lmtb.py"]
