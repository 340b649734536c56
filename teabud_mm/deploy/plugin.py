"""Importing this registers our parts with mmdeploy. Our deploy configs name it."""

import torchvision  # The NMS stand-in needs it, and it cannot load during a trace.

from teabud_mm.deploy import rewriters, task
from teabud_mm.deploy.rknn import manager
from teabud_mm.upstream import mmdeploy_export, mmdeploy_imports
