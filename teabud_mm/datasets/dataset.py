"""A split of labelled photos as an MM dataset, served from the image cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset

from teabud_mm.annotations import LabelledSet, read_dataset
from teabud_mm.datasets.cache import ImageCache
from teabud_mm.registry import DATASETS

# MM's inference tools borrow the test pipeline for bare files, so it must start with these
# stock steps. Here the cache has done their work.
CACHED_STEPS = ("LoadImageFromFile", "YOLOv5KeepRatioResize")


@DATASETS.register_module()
class PhotoDataset(BaseDataset):
    """Hands its pipeline each photo upright, with its long side at ``imgsz``.

    Keys: ``img``, ``img_shape``, ``ori_shape``, ``scale_factor``, and the labels in original
    pixels, as ``xyxy`` and ``class_id``. Test mode adds ``instances`` for ``LoadAnnotations``,
    and ``ignored`` for ``DetectionMetric``.
    Training adds ``rng``, ``mosaic`` and ``dataset`` for ``MosaicAffine``.

    Args:
        data: A data.yaml, a dataset folder, or a set that is already read.
        metainfo: With ``classes``, the data's classes are matched to them by name.
    """

    def __init__(
        self,
        data: str | Path | LabelledSet = "",
        split: str = "train",
        imgsz: int = 640,
        single_class: bool = False,
        pipeline: Sequence[dict] = (),
        encoding: str | None = None,
        unlabelled: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.data: str | Path | LabelledSet = data
        self.split = split
        self._reading: dict = dict(
            single_class=single_class, encoding=encoding, unlabelled=unlabelled
        )
        self.cache = ImageCache(imgsz)
        # Shared memory reaches workers that are already running, forked or spawned.
        self._epoch_state = torch.tensor([-1, True]).share_memory_()
        steps = [step for step in pipeline if not str(step["type"]).endswith(CACHED_STEPS)]
        super().__init__(pipeline=steps, **kwargs)

    def load_data_list(self) -> list[dict]:
        labelled = self.data
        if not isinstance(labelled, LabelledSet):
            classes = self._metainfo.get("classes")
            labelled = read_dataset(labelled, [self.split], classes=classes, **self._reading)
        self.data = ""  # Spawned workers would each get a copy of the whole set.
        self._metainfo["classes"] = labelled.classes
        images = labelled.splits[self.split]
        return [
            dict(
                img_id=index,
                img_path=str(image.path),
                ori_shape=image.size_wh[::-1],
                cache_entry=entry,
                objects=image.objects,
                ignored=image.ignored if self.test_mode else None,
            )
            for index, (image, entry) in enumerate(
                zip(images, self.cache.fill(images), strict=True)
            )
        ]

    def start_epoch(self, seed: int, mosaic: bool) -> None:
        """Make each sample a function of ``seed`` and its index, whichever worker draws it."""
        self._epoch_state[:] = torch.tensor([seed, mosaic])

    def load(self, index: int) -> dict:
        """Return one photo with its labels, before any transform."""
        sample = self.get_data_info(index)
        height, width = sample["ori_shape"]
        image = self.cache.read(sample["cache_entry"], sample["img_path"], (width, height))
        sample["img"] = image
        sample["img_shape"] = image.shape[:2]
        sample["scale_factor"] = (image.shape[1] / width, image.shape[0] / height)
        return sample

    def prepare_data(self, idx: int) -> Any:
        sample = self.load(idx)
        if self.test_mode:
            labels = zip(
                sample["objects"].xyxy.tolist(), sample["objects"].class_id.tolist(), strict=True
            )
            sample["instances"] = [
                dict(bbox=box, bbox_label=class_id, ignore_flag=0) for box, class_id in labels
            ]
        else:
            seed, mosaic = self._epoch_state.tolist()
            if seed < 0:  # Nobody calls start_epoch(): follow the worker's own generator.
                seed = np.random.randint(2**31)
            rng = np.random.default_rng([seed, sample["sample_idx"]])
            sample.update(rng=rng, mosaic=bool(mosaic), dataset=self)
        return self.pipeline(sample)
