"""Which images belong to which split, from a data.yaml, a COCO json or a folder's shape."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from teabud_mm.annotations.data_yaml import (
    find_yaml,
    read_yaml,
    yaml_bases,
    yaml_names,
    yaml_places,
)
from teabud_mm.annotations.formats.coco import CocoFile
from teabud_mm.annotations.label_files import LabelFiles
from teabud_mm.annotations.paths import SPLIT_ALIASES, ImageFinder, normalised, split_named_in
from teabud_mm.config_files import DATASETS
from teabud_mm.errors import DataError, UserError
from teabud_mm.images.finding import IMAGE_SUFFIXES, list_files


@dataclass
class Layout:
    """Where a dataset's images and labels are.

    Attributes:
        root: The folder that was given as the dataset, if one was.
        splits: Each lists its images when called, since a split that is not used may be missing.
        ratios: How to divide ``train`` if there is no ``val``.
        coco: For the images listed so far that a COCO file labels, that file.
    """

    root: Path | None = None
    splits: dict[str, Callable[[], list[Path]]] = field(default_factory=dict)
    names: tuple[str, ...] | None = None
    ratios: dict[str, float] = field(default_factory=lambda: dict(train=8, val=2))
    coco: dict[Path, CocoFile] = field(default_factory=dict)
    label_files: LabelFiles = field(default_factory=LabelFiles)
    notes: list[str] = field(default_factory=list)

    def label_source(self, image: Path) -> Path | None:
        return self.coco[image].path if image in self.coco else self.label_files.find(image)

    def add_coco(self, file: CocoFile) -> list[Path]:
        for image in file.images:
            other = self.coco.setdefault(image, file).path
            if other != file.path and split_named_in(other.stem) == split_named_in(file.path.stem):
                raise DataError([f"{other} and {file.path} both label {image}; pass one as --data"])
        return list(file.images)


def portable_name(data: str | Path) -> str:
    """``data`` as it can be given again later: a dataset's name, or an absolute path."""
    is_named = str(data) in DATASETS and not Path(data).exists()
    return str(data) if is_named else str(normalised(Path(data).expanduser()))


def data_exists(data: str | Path) -> bool:
    """A checkpoint may come from another machine, and name data that is not on this one."""
    name = portable_name(data)
    return Path(read_yaml(DATASETS[name])["folder"] if name in DATASETS else name).exists()


def find_layout(data: str | Path) -> Layout:
    layout, name = Layout(), portable_name(data)
    path = Path(name)
    if name in DATASETS:
        settings = read_yaml(DATASETS[name])
        path = normalised(Path(settings["folder"]))
        if "ratios" in settings:
            layout.ratios = {split: float(share) for split, share in settings["ratios"].items()}
    if not path.exists():
        raise UserError(
            f"there is no data at {path}. Pass --data with a data.yaml, a folder of labelled "
            f"photos or a dataset's name ({', '.join(DATASETS)}), or run `teabud demo` to train "
            "on synthetic images"
        )
    if path.is_dir():
        layout.root = path
        path = find_yaml(path) or path
    if path.is_dir():
        _read_folder(layout, path)
    elif path.suffix.lower() in (".yaml", ".yml"):
        _read_description(layout, path)
    elif path.suffix.lower() == ".json":
        _sort_by_folder(layout, layout.add_coco(CocoFile(path)), path.parent)
    else:
        raise UserError(f"{path} is not a data.yaml, a COCO json or a folder")
    return layout


def _read_description(layout: Layout, path: Path) -> None:
    content = read_yaml(path)
    layout.names = yaml_names(content, path)

    def list_split(key: str) -> list[Path]:
        images = []
        for place in yaml_places(content, key, path):
            if place.is_dir():
                own = list_files(place)
                images += _images_of(layout, _coco_files(layout, own, place)) or own
            elif place.suffix.lower() == ".json":
                images += layout.add_coco(CocoFile(place))
            else:
                bases = yaml_bases(content, path)
                images += ImageFinder(bases[0], [place.parent, *bases, Path.cwd()]).read_list(place)
        return images

    for place in yaml_places(content, "annotations", path) if "annotations" in content else ():
        layout.add_coco(CocoFile(place))
    layout.splits = {
        SPLIT_ALIASES[x]: partial(list_split, x) for x in content if x in SPLIT_ALIASES
    }
    if not layout.splits and not layout.names:
        raise DataError([f"{path}: has no `train:`, `val:`, `test:` or `names:` line"])
    if not layout.splits:
        _read_folder(layout, path.parent)


def _coco_files(layout: Layout, images: list[Path], folder: Path) -> list[CocoFile]:
    """The COCO files below ``folder``, unless the images have labels already."""
    if any(map(layout.label_source, images)):
        return []
    return [file for file in map(CocoFile, list_files(folder, [".json"])) if file.is_coco]


def _read_folder(layout: Layout, root: Path) -> None:
    # VOC keeps segmentation masks beside its photos.
    photos = root / "JPEGImages" if (root / "JPEGImages").is_dir() else root
    images = list_files(photos)
    if not images:
        raise UserError(f"{root} holds no images ({', '.join(IMAGE_SUFFIXES)})")

    files = _coco_files(layout, images, root)
    by_split = defaultdict(list)
    for file in files:
        by_split[split_named_in(str(file.path.relative_to(root)))].append(file)
    if "train" in by_split:
        layout.splits = {x: partial(_images_of, layout, own) for x, own in by_split.items() if x}
        return
    images = _images_of(layout, files) or images

    for folder in (root / "ImageSets" / "Main", root / "ImageSets", root):
        lists = {SPLIT_ALIASES.get(path.stem): path for path in sorted(folder.glob("*.txt"))}
        if "train" in lists:
            finder = ImageFinder(photos, [root])
            layout.splits = {x: partial(finder.read_list, path) for x, path in lists.items() if x}
            return
    _sort_by_folder(layout, images, root)


def _images_of(layout: Layout, files: Iterable[CocoFile]) -> list[Path]:
    return [image for file in files for image in layout.add_coco(file)]


def _sort_by_folder(layout: Layout, images: list[Path], root: Path) -> None:
    """A folder named train, val or test anywhere below ``root`` holds that split."""
    parents = [image.parent for image in images]
    below = {x: x.parts[len(root.parts) :] for x in set(parents)}
    named = {
        folder: next((SPLIT_ALIASES[x.lower()] for x in parts if x.lower() in SPLIT_ALIASES), None)
        for folder, parts in below.items()
    }
    # A name such as train2017 counts only beside one for train: "field test 3" is no split.
    loosely = {folder: split_named_in("/".join(parts)) for folder, parts in below.items()}
    if "train" not in named.values() and "train" in loosely.values():
        named = loosely
    splits = defaultdict(list)
    for image, parent in zip(images, parents, strict=True):
        splits[named[parent]].append(image)
    unsplit = splits.pop(None, [])
    if unsplit and "train" in splits:
        layout.notes.append(f"{len(unsplit)} images, such as {unsplit[0]}, are in no split")
    elif unsplit:
        splits["train"] = unsplit
    layout.splits = {name: own.copy for name, own in splits.items() if name}
