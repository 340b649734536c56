from teabud_mm.engine.hooks.checkpoint import CheckpointHook
from teabud_mm.engine.hooks.ema import StepEMAHook
from teabud_mm.engine.hooks.info import DeferredInfoHook
from teabud_mm.engine.hooks.mosaic_switch import MosaicSwitchHook
from teabud_mm.engine.hooks.progress_bar import ProgressBarHook
from teabud_mm.engine.hooks.schedule import ScheduleHook
