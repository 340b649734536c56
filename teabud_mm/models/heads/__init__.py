from teabud_mm.models.heads.head import YOLO11Head
from teabud_mm.models.heads.head_module import YOLO11HeadModule

__all__ = ["YOLO11Head", "YOLO11HeadModule"]
