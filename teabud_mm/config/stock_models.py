"""MMYOLO's own detectors under our data and recipe: ``model = dict(mmyolo_config=...)``."""

from importlib.resources import files

from mmengine import Config, ConfigDict

from teabud_mm.config_files import CONFIG_DIR

# Their configs weigh the class loss by the class count, and objectness by the input's area.
ANCHOR_HEADS = ("YOLOv5Head", "YOLOv7Head")


def expand_stock_model(cfg: Config) -> None:
    """Put the model that the config refers to in its place, with one class."""
    if "mmyolo_config" not in cfg.model:
        return
    changes = cfg.model.to_dict()
    stock = Config.fromfile(str(files("mmyolo") / ".mim/configs" / changes.pop("mmyolo_config")))
    ours = Config.fromfile(CONFIG_DIR / "_base_/models/yolo11n.py")
    # Our feed leaves its colour jitter to the preprocessor.
    # Channels-last crashes YOLOv6 in torch 2.0.
    stock.model.data_preprocessor = dict(ours.model.data_preprocessor, channels_last=False)
    stock.model.setdefault("train_cfg", None)
    set_class_count(stock.model, 1)
    if stock.model.bbox_head.type in ANCHOR_HEADS:
        cfg.scale_objectness = True
    stock.merge_from_dict(dict(model=changes))
    cfg.model = stock.model


def scale_objectness(cfg: Config) -> None:
    """This waits until the input size is known, which may be chosen from the labels."""
    if cfg.pop("scale_objectness", False):
        cfg.model.bbox_head.loss_obj.loss_weight *= (cfg.imgsz / 640) ** 2


def set_class_count(model: ConfigDict, count: int) -> None:
    head = model.bbox_head
    if head.type in ANCHOR_HEADS and count != head.head_module.num_classes:
        head.loss_cls.loss_weight *= count / head.head_module.num_classes
    for part in (head.head_module, *(model.get("train_cfg") or {}).values()):
        if isinstance(part, dict) and "num_classes" in part:
            part["num_classes"] = count
