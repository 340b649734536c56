"""MMEngine picks its device once, when it is imported, and has no setting for it."""

from mmengine.device import utils


def set_mmengine_device(kind: str) -> None:
    utils.DEVICE = kind
