"""How long a detector takes for one picture, as the papers report it."""

import time
from pathlib import Path

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel

from teabud_mm.devices import device_name
from teabud_mm.runtime.letterbox import read_letterboxed

WARM_UP = 2
MIN_ROUNDS, MAX_ROUNDS, SECONDS = 5, 200, 0.3


@torch.no_grad()
def measure_latency(detector: BaseModel, photo: Path, imgsz: int, confidence: float) -> dict:
    """Time PyTorch in float32 from letterboxed pixels to boxes after NMS, and take the median.

    Reading the file is left out, since it depends on the photo and not on the model.
    """
    pixels = torch.from_numpy(read_letterboxed(photo, (imgsz, imgsz))[0]).permute(2, 0, 1)
    meta = dict(ori_shape=(imgsz, imgsz), img_shape=(imgsz, imgsz), scale_factor=(1, 1))
    rules, times = detector.eval().bbox_head.test_cfg, list[float]()
    lowest, rules.score_thr = rules.score_thr, confidence
    try:
        while len(times) < WARM_UP + MIN_ROUNDS or (
            sum(times[WARM_UP:]) < SECONDS and len(times) < MAX_ROUNDS
        ):
            start = time.perf_counter()
            (sample,) = detector.test_step(
                dict(inputs=[pixels], data_samples=[DetDataSample(metainfo=meta)])
            )
            sample.pred_instances.bboxes.cpu()  # This waits for a GPU.
            times.append(time.perf_counter() - start)
    finally:
        rules.score_thr = lowest
    seconds = float(np.median(times[WARM_UP:]))
    return dict(latency_ms=1000 * seconds, fps=1 / seconds, imgsz=imgsz, device=device_name())
