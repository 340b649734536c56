from teabud_mm.engine.hooks.ema import StepEMAHook
from teabud_mm.engine.hooks.feed import FeedHook
from teabud_mm.engine.hooks.info import DeferredInfoHook
from teabud_mm.engine.hooks.leak import LeakHook
from teabud_mm.engine.hooks.progress import ProgressHook
from teabud_mm.engine.hooks.schedule import ScheduleHook

__all__ = [
    "DeferredInfoHook",
    "FeedHook",
    "LeakHook",
    "ProgressHook",
    "ScheduleHook",
    "StepEMAHook",
]
