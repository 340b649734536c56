# MMYOLO's model, under our data and recipe.
_base_ = "../yolo11n.py"

model = dict(_delete_=True, mmyolo_config="yolov7/yolov7_tiny_syncbn_fast_8x16b-300e_coco.py")
