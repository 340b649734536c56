"""Which images belong to which split, from a data.yaml, a file of labels or a folder's shape."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from teabud_mm.annotations.data_yaml import (
    KEYS,
    YAML_SUFFIXES,
    find_yaml,
    read_yaml,
    yaml_bases,
    yaml_choice,
    yaml_places,
    yaml_scheme,
)
from teabud_mm.annotations.formats.yolo import Scheme
from teabud_mm.annotations.label_files import LabelFinder
from teabud_mm.annotations.paths import (
    SPLIT_ALIASES,
    TRAINVAL,
    ImageFinder,
    normalised,
    split_named_in,
)
from teabud_mm.config_files import DATASETS, UNLABELLED
from teabud_mm.errors import DataError, UserError
from teabud_mm.images.finding import IMAGE_SUFFIXES, list_files

FORMATS = ("yolo", "voc", "labelme", "coco", "cvat", "labelstudio")
Lister = Callable[[], list[Path]]


@dataclass
class Layout:
    """Where a dataset's images and labels are.

    Attributes:
        root: The folder that was given as the dataset, if one was.
        splits: Each lists its images when called, since a split that is not used may be missing.
        scheme: What the description says of classes and keypoints.
        ratios: How to divide ``train`` if there is no ``val``.
        format: The format that wins where a photo has label files of several.
        tile: The side of the tiles, if the images were cut from larger photos.
        named_labels: The user has named the files of labels, so no others are looked for.
        files: The descriptions and lists that were read.
        unsplit: The images that are in no split.
    """

    finder: LabelFinder
    root: Path | None = None
    splits: dict[str, Lister] = field(default_factory=dict)
    scheme: Scheme = field(default_factory=Scheme)
    ratios: dict[str, float] = field(default_factory=lambda: dict(train=8, val=2))
    format: str | None = None
    unlabelled: str | None = None
    tile: int | None = None
    named_labels: bool = False
    files: list[Path] = field(default_factory=list)
    unsplit: list[Path] = field(default_factory=list)


def portable_name(data: str | Path) -> str:
    """Return ``data`` as it can be given again later: a dataset's name, or an absolute path."""
    is_named = str(data) in DATASETS and not Path(data).exists()
    return str(data) if is_named else str(normalised(Path(data).expanduser()))


def data_path(data: str | Path) -> Path:
    name = portable_name(data)
    return normalised(Path(read_yaml(DATASETS[name])["folder"] if name in DATASETS else name))


def find_layout(data: str | Path, encoding: str | None = None) -> Layout:
    layout, name, path = Layout(LabelFinder(encoding)), portable_name(data), data_path(data)
    if name in DATASETS and (ratios := read_yaml(DATASETS[name]).get("ratios")):
        layout.ratios = {split: float(share) for split, share in ratios.items()}
    if not path.exists():
        raise UserError(
            f"there is no data at {path}. Pass --data with a data.yaml, a folder of labelled "
            f"photos or a dataset's name ({', '.join(DATASETS)}), or run `teabud demo` to train "
            "on synthetic images"
        )
    if path.is_dir():
        layout.root = path
        path = find_yaml(path, encoding) or path
    if path.is_dir():
        splits = _folder_splits(layout, path)
    elif path.suffix.lower() in YAML_SUFFIXES:
        splits = _read_description(layout, path)
    elif path.suffix.lower() in (".json", ".xml"):
        splits = _by_folder_name(layout, _named_collection(layout, path), path.parent)
    else:
        raise UserError(f"{path} is not a data.yaml, a json or xml of labels, or a folder")
    if (pool := splits.pop(TRAINVAL, None)) and "train" not in splits:
        splits["train"] = partial(_without, pool, list(splits.values()))
    layout.splits = splits
    return layout


def _read_description(layout: Layout, path: Path) -> dict[str, Lister]:
    finder = layout.finder
    content = read_yaml(path, finder.encoding)
    if not content.keys() & KEYS:
        raise DataError([f"{path}: has no `train:`, `val:`, `test:` or `names:` line"])
    finder.encoding = finder.encoding or (
        str(content["encoding"]) if "encoding" in content else None
    )
    layout.scheme = yaml_scheme(content, path, finder.encoding)
    layout.format = yaml_choice(content, "format", FORMATS, path)
    layout.unlabelled = yaml_choice(content, "unlabelled", UNLABELLED, path)
    if "tile" in content:
        if not str(content["tile"]).isdecimal() or not int(content["tile"]):
            raise DataError([f"{path}: `tile` must be the side of the tiles, in pixels"])
        layout.tile = int(content["tile"])
    layout.files += [
        path,
        *(yaml_places(content, "names", path) if isinstance(content.get("names"), str) else ()),
    ]
    for place in yaml_places(content, "annotations", path) if "annotations" in content else ():
        finder.add_collection(place)
    return _yaml_splits(layout, content, path) or _folder_splits(layout, path.parent)


def _yaml_splits(layout: Layout, content: dict, path: Path) -> dict[str, Lister]:
    def list_split(key: str) -> list[Path]:
        images = []
        for place in yaml_places(content, key, path):
            if place.is_dir():
                images += list_files(place)
            elif place.suffix.lower() in (".json", ".xml"):
                images += _named_collection(layout, place)
            else:
                bases = yaml_bases(content, path)
                images += _read_list(
                    layout, ImageFinder(bases[0], [place.parent, *bases, Path.cwd()]), place
                )
        return images

    keys = [key for key in content if key in SPLIT_ALIASES]
    if len({SPLIT_ALIASES[key] for key in keys}) < len(keys):
        raise DataError([f"{path}: two of {', '.join(keys)} name the same split"])
    return {SPLIT_ALIASES[key]: partial(list_split, key) for key in keys}


def _named_collection(layout: Layout, path: Path) -> list[Path]:
    layout.named_labels = True
    return list(layout.finder.add_collection(path).entries)


def _read_list(layout: Layout, finder: ImageFinder, path: Path) -> list[Path]:
    layout.files.append(path)
    return finder.read_list(path, layout.finder.encoding)


def _folder_splits(layout: Layout, root: Path) -> dict[str, Lister]:
    # VOC keeps segmentation masks beside its photos.
    photos = root / "JPEGImages" if (root / "JPEGImages").is_dir() else root
    images, layout.root = list_files(photos), root
    if not images:
        raise UserError(f"{root} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    layout.finder.scan(root)

    named: dict[str | None, list[Path]] = defaultdict(list)
    for path, collection in layout.finder.collections.items():
        named[split_named_in(os.path.relpath(path, root))] += collection.entries
    rest = named.pop(None, [])
    by_file: dict[str, Lister] = {split: own.copy for split, own in named.items() if split}
    if not by_file.keys() & {"train", TRAINVAL} and (rest := _without(rest.copy, by_file.values())):
        by_file |= dict(train=rest.copy) if by_file else {}
    if by_file.keys() & {"train", TRAINVAL}:
        layout.unsplit = _without(images.copy, by_file.values())
        return by_file

    for folder in (root / "ImageSets" / "Main", root / "ImageSets", root):
        lists = {SPLIT_ALIASES.get(x.stem.lower()): x for x in sorted(folder.glob("*.txt"))}
        if lists.keys() & {"train", TRAINVAL}:
            finder = ImageFinder(photos, [root])
            return {x: partial(_read_list, layout, finder, path) for x, path in lists.items() if x}

    # A folder may hold several datasets, each with a description of its own.
    parts: list[dict[str, Lister]] = []
    for folder in sorted({path.parent for path in list_files(root, YAML_SUFFIXES)} - {root}):
        file = find_yaml(folder, layout.finder.encoding)
        if file and (own := _yaml_splits(layout, read_yaml(file, layout.finder.encoding), file)):
            parts.append(own)
            images = [image for image in images if not image.is_relative_to(folder)]
    parts.append(_by_folder_name(layout, images, root))
    return {
        x: partial(_joined, [own[x] for own in parts if x in own]) for part in parts for x in part
    }


def _by_folder_name(layout: Layout, images: list[Path], root: Path) -> dict[str, Lister]:
    """A folder named train, val or test anywhere below ``root`` holds that split."""
    parents = [image.parent for image in images]
    below = {x: x.parts[len(root.parts) :] for x in set(parents)}
    named = {
        folder: next((SPLIT_ALIASES[x.lower()] for x in parts if x.lower() in SPLIT_ALIASES), None)
        for folder, parts in below.items()
    }
    # A name such as train2017 counts only beside one for train: "field test 3" is no split.
    loosely = {folder: split_named_in("/".join(parts)) for folder, parts in below.items()}
    trains = {"train", TRAINVAL}
    if trains.isdisjoint(named.values()) and trains.intersection(loosely.values()):
        named = loosely
    splits = defaultdict(list)
    for image, parent in zip(images, parents, strict=True):
        splits[named[parent]].append(image)
    if trains & splits.keys():
        layout.unsplit = splits.pop(None, [])
    return {name or "train": own.copy for name, own in splits.items()}


def _without(pool: Lister, others: Iterable[Lister]) -> list[Path]:
    taken = set(_joined(others))
    return [image for image in pool() if image not in taken]


def _joined(listers: Iterable[Lister]) -> list[Path]:
    return [image for lister in listers for image in lister()]
