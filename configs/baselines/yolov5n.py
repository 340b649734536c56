# MMYOLO's model, under our data and recipe.
_base_ = "../yolo11n.py"

model = dict(_delete_=True, mmyolo_config="yolov5/yolov5_n-v61_syncbn_fast_8xb16-300e_coco.py")
