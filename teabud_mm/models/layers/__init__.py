from teabud_mm.models.layers.area_attention import A2C2f, AreaAttention
from teabud_mm.models.layers.conv import Conv
from teabud_mm.models.layers.csp import SPPF, C2f, C3k2, Residual
from teabud_mm.models.layers.dhtst import DHTST, TSSA, DyT
from teabud_mm.models.layers.fusion import BConcat, Concat, WeightedSum
from teabud_mm.models.layers.gates import CA, CBAM, CSA, CoordinateGate, SpatialGate
from teabud_mm.models.layers.merca import MERCA, MERCAUnit
from teabud_mm.models.layers.psa import C2PSA
from teabud_mm.models.layers.yolov10 import C2fCIB, SCDown
