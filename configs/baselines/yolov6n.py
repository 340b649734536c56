# MMYOLO's model, under our data and recipe.
_base_ = "../yolo11n.py"

model = dict(_delete_=True, mmyolo_config="yolov6/yolov6_n_syncbn_fast_8xb32-300e_coco.py")
