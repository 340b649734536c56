"""Running a bundle. Nothing here needs torch or an MM package."""

from teabud_mm.runtime.detections import Detections, Result
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.tiles import Tiling

__all__ = ["Detections", "Detector", "Result", "Tiling"]
