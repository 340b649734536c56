from teabud_mm.models.heads.head import YOLO11Head
from teabud_mm.models.heads.head_module import YOLO11HeadModule
from teabud_mm.models.heads.one_to_one import YOLOv10Head
