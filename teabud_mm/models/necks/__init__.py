from teabud_mm.models.necks.graph import GraphNeck
from teabud_mm.models.necks.published import YOLO11PAFPN, BiFPN, P2ABiFPN
