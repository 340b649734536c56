"""Tea bud detection on MMDetection and MMYOLO. This import loads neither torch nor MM packages."""

from teabud_mm.upstream import mmcv_ext

__version__ = "0.2.0"

mmcv_ext.install()
