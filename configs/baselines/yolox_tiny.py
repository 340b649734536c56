# MMYOLO's model, under our data and recipe.
_base_ = "../yolo11n.py"

model = dict(_delete_=True, mmyolo_config="yolox/yolox_tiny_fast_8xb8-300e_coco.py")
