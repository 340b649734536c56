"""Running a bundle. Nothing here needs torch or an MM package."""

from teabud_mm.instances import Instances
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.tiles import Tiling
