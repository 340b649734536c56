from teabud_mm.models.necks.graph import GraphNeck
from teabud_mm.models.necks.published import BiFPN, P2ABiFPN, YOLO11PAFPN

__all__ = ["YOLO11PAFPN", "BiFPN", "GraphNeck", "P2ABiFPN"]
