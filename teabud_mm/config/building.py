"""Building parts from a config, and telling a wrong config from a bug in a part."""

import copy
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from mmengine import Config, DefaultScope
from mmengine.model import BaseModel
from mmengine.registry import MODELS

from teabud_mm.config.stock_models import set_class_count
from teabud_mm.errors import ConfigError


@contextmanager
def config_errors() -> Iterator[None]:
    """Report what MMEngine refuses, and wrong arguments, as a mistake in the config.

    Any other error comes from inside a part, so it keeps its traceback.
    """
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        in_mmengine = frame.f_globals["__name__"].startswith(("mmengine", "addict"))
        if in_mmengine or re.search(r"__init__\(\) (got|missing)", str(error)):
            raise ConfigError(f"the config is wrong: {type(error).__name__}: {error}") from error
        raise


def build_detector(cfg: Config, num_classes: int | None = None) -> BaseModel:
    model = copy.deepcopy(cfg.model)
    if num_classes is not None:
        set_class_count(model, num_classes)
    with DefaultScope.overwrite_default_scope(cfg.default_scope), config_errors():
        return MODELS.build(model)
