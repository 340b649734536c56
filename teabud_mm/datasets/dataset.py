"""A split of labelled photos as an MM dataset, served from the image cache."""

import random
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset

from teabud_mm.annotations import LabelledImage, LabelledSet, read_dataset
from teabud_mm.datasets.cache import ImageCache
from teabud_mm.datasets.mosaic import MosaicAffine
from teabud_mm.datasets.sample import set_objects
from teabud_mm.errors import ConfigError
from teabud_mm.images.geometry import TILE_OVERLAP, objects_in_tile, tile_windows
from teabud_mm.instances import Instances, scale_and_shift
from teabud_mm.registry import DATASETS, short_type

# MM's inference tools borrow the test pipeline for bare files, so it starts with these stock
# steps. The cache holds just what they give, if they have no other settings.
CACHED_STEPS = ("LoadImageFromFile", "YOLOv5KeepRatioResize")


@DATASETS.register_module()
class PhotoDataset(BaseDataset):
    """Hands its pipeline each photo upright, with its long side at ``imgsz``.

    A sample has MMDetection's usual keys, so stock transforms work on it. A pipeline that starts
    with ``LoadImageFromFile`` reads the photo at its full size instead, as in any MM dataset.

    Args:
        data: A data.yaml, a dataset folder, or a set that is already read.
        split: The split to serve.
        imgsz: The side of the model's input.
        tile_scale: If it is set, each photo is resized by this factor and served as tiles.
        metainfo: With ``classes``, the data's classes are matched to them by name.

    Example:
        >>> dataset = PhotoDataset("photos", pipeline=[dict(type="teabud_mm.MosaicAffine")])
        >>> dataset[0]["img"].shape
        (640, 640, 3)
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
        tile_scale: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.data: str | Path | LabelledSet = data
        self.split, self.imgsz = split, imgsz
        self._reading: dict = dict(
            single_class=single_class, encoding=encoding, unlabelled=unlabelled
        )
        self.cache = ImageCache(imgsz, tile_scale)
        # Shared memory reaches workers that are already running, forked or spawned.
        self._epoch_state = torch.tensor([-1, True]).share_memory_()
        steps = list(pipeline)
        if kwargs.get("test_mode") and _starts_as_cached(steps, imgsz):
            steps = steps[len(CACHED_STEPS) :]
        names = list(map(short_type, steps))
        self._mosaic_is_first = names[:1] == [MosaicAffine.__name__]
        self._reads_files = "LoadImageFromFile" in names
        # MMYOLO's Mosaic and MixUp load their partners with a `pre_transform` of their own.
        self._loads_annotations = "LoadAnnotations" in str(steps)
        if "LoadImageFromFile" in str(steps) and tile_scale:
            raise ConfigError("LoadImageFromFile reads whole photos, so it cannot work with tiles")
        if "LoadAnnotations" in names and not (self._reads_files or kwargs.get("test_mode")):
            raise ConfigError("LoadAnnotations needs LoadImageFromFile before it; or remove both")
        super().__init__(pipeline=steps, **kwargs)

    def load_data_list(self) -> list[dict]:
        labelled = self.data
        if not isinstance(labelled, LabelledSet):
            classes = self._metainfo.get("classes")
            labelled = read_dataset(labelled, [self.split], classes=classes, **self._reading)
        self.data = ""  # Spawned workers would each get a copy of the whole set.
        self._metainfo["classes"] = labelled.classes
        images = labelled.splits[self.split]
        entries = [""] * len(images) if self._reads_files else self.cache.fill(images)
        infos = [
            dict(view, img_path=str(image.path), cache_entry=entry, photo_wh=image.size_wh)
            for image, entry in zip(images, entries, strict=True)
            for view in self._views(image)
        ]
        return [dict(info, img_id=index) for index, info in enumerate(infos)]

    def _views(self, image: LabelledImage) -> Iterator[dict]:
        """Yield the photo, or each of its tiles. MM takes a tile for a photo of its own."""
        if not self.cache.scale:
            yield _view(image.size_wh, image.objects, image.ignored, None)
            return
        size_wh = self.cache.size_of(image.size_wh)
        matrix = scale_and_shift(np.divide(size_wh, image.size_wh))
        objects, ignored = image.objects.transform(matrix), image.ignored.transform(matrix)
        for window in tile_windows(size_wh, (self.imgsz, self.imgsz), TILE_OVERLAP).tolist():
            tile_wh = (window[2] - window[0], window[3] - window[1])
            yield _view(
                tile_wh, objects_in_tile(objects, window), objects_in_tile(ignored, window), window
            )

    def filter_data(self) -> list[dict]:
        settings = dict(self.filter_cfg or {})
        drop_empty, min_size = settings.pop("filter_empty_gt", False), settings.pop("min_size", 0)
        if settings:
            raise ConfigError(f"filter_cfg takes filter_empty_gt and min_size, not {min(settings)}")
        if self.test_mode:
            return self.data_list
        return [
            x
            for x in self.data_list
            if min(x["ori_shape"]) >= min_size and (len(x["class_id"]) or not drop_empty)
        ]

    def get_data_info(self, idx: int) -> dict:
        """Add ``instances`` where ``LoadAnnotations`` may read them. Building them takes time."""
        info = super().get_data_info(idx)
        if self.test_mode or self._loads_annotations:
            labels = zip(info["xyxy"].tolist(), info["class_id"].tolist(), strict=True)
            info["instances"] = [dict(bbox=box, bbox_label=x, ignore_flag=0) for box, x in labels]
        return info

    def get_cat_ids(self, idx: int) -> list[int]:
        return self.get_data_info(idx)["class_id"].tolist()

    def start_epoch(self, seed: int, mosaic: bool) -> None:
        """Make each sample a function of ``seed`` and its index, whichever worker draws it."""
        self._epoch_state[:] = torch.tensor([seed, mosaic])

    def load(self, index: int, before: object = None) -> dict | None:
        """Return one photo with its labels, after the pipeline's steps ``before`` the given one."""
        sample = self.get_data_info(index)
        xyxy, class_id = sample.pop("xyxy"), sample.pop("class_id")
        if not self._reads_files:
            image = self.cache.read(sample["cache_entry"], sample["img_path"], sample["photo_wh"])
            if window := sample["window"]:
                image = image[window[1] : window[3], window[0] : window[2]]
            height, width = sample["ori_shape"]
            scale_xy = (image.shape[1] / width, image.shape[0] / height)
            sample.update(img=image, img_shape=image.shape[:2], scale_factor=scale_xy)
            xyxy = xyxy * np.array(scale_xy * 2, np.float32)
        if not self.test_mode:
            sample["dataset"], objects = self, Instances(xyxy, class_id)
            # MM's boxes are slow to build, and MosaicAffine takes ours as they are.
            if self._mosaic_is_first:
                sample["objects"] = objects
            else:
                set_objects(sample, objects)
        for step in (
            takewhile(lambda x: x is not before, self.pipeline.transforms) if before else ()
        ):
            sample = sample and step(sample)
        return sample

    def prepare_data(self, idx: int) -> Any:
        sample = self.load(idx)
        assert sample
        if self.test_mode:
            return self.pipeline(sample)
        seed, mosaic = self._epoch_state.tolist()
        if seed < 0:  # Nobody has set one, so follow the worker's own generator.
            seed = np.random.randint(2**31)
        elif len(self.pipeline.transforms) > 1 or not self._mosaic_is_first:
            # Stock transforms draw from the global generators, and resuming must repeat them too.
            own = int(np.random.SeedSequence([seed, sample["sample_idx"]]).generate_state(1)[0])
            np.random.seed(own)
            random.seed(own)
        # MosaicAffine writes into the gains, which are kept here since PackDetInputs drops them.
        gains = np.ones(3)
        rng = np.random.default_rng([seed, sample["sample_idx"]])
        result = self.pipeline(dict(sample, rng=rng, mosaic=bool(mosaic), hsv_gains=gains))
        return result and dict(result, hsv_gains=gains, dataset=None)


def photo_datasets(dataset: Any) -> list[PhotoDataset]:
    """Return the dataset itself, or those inside a wrapper such as ``RepeatDataset``."""
    if isinstance(dataset, PhotoDataset):
        return [dataset]
    inner = getattr(dataset, "datasets", None) or [dataset.dataset]
    return [own for wrapped in inner for own in photo_datasets(wrapped)]


def _view(
    size_wh: tuple[int, int], objects: Instances, ignored: Instances, window: list[int] | None
) -> dict:
    width, height = size_wh
    shape = dict(ori_shape=(height, width), width=width, height=height, window=window)
    return dict(
        shape,
        xyxy=objects.xyxy,
        class_id=objects.class_id,
        **(dict(ignored=ignored) if len(ignored) else {}),
    )


def _starts_as_cached(steps: list[dict], imgsz: int) -> bool:
    settings = [
        {key: value for key, value in step.items() if key != "type" and value is not None}
        for step in steps[:2]
    ]
    names = tuple(map(short_type, steps[:2]))
    sizes = ([{}, dict(scale=size)] for size in ((imgsz, imgsz), [imgsz, imgsz]))
    return names == CACHED_STEPS and settings in sizes
