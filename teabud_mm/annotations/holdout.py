"""Dividing images by ratio: the rule itself, and the default for photos that come unsplit."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from os.path import commonprefix
from pathlib import Path

from teabud_mm.annotations.leaks.seen import SeenPhotos
from teabud_mm.annotations.records import LabelledImage

MAX_RUNS = 20
MIN_RUN_LENGTH = 10


def assign_groups(sizes: Sequence[int], ratios: Mapping[str, float]) -> list[str]:
    """Give each group, in order, to the split that is then still furthest below its share.

    No split is left empty, if there are enough groups.
    """
    counts = dict.fromkeys(ratios, 0)
    assigned = []
    for position, size in enumerate(sizes):
        empty = [split for split, count in counts.items() if not count]
        choices = empty if len(empty) >= len(sizes) - position else list(ratios)
        assigned.append(min(choices, key=lambda split: (counts[split] + size) / ratios[split]))
        counts[assigned[-1]] += size
    return assigned


def hold_out(
    images: list[Path], has_labels: Callable[[Path], bool], ratios: Mapping[str, float]
) -> dict[str, list[Path]]:
    """Divide the images without looking at their pixels, and the same way every time.

    Bursts, tiles and augmented copies of a scene have neighbouring names, and a random split
    would leak them into val. So the labelled images' sorted names are cut into runs where
    they differ most, and whole runs go to one split.
    """
    names = sorted(str(image) for image in images if has_labels(image))
    fewest = 5 if len(ratios) == 2 else 10  # Enough for 8:2, and for 7:1:2.
    runs = min(max(len(names) // MIN_RUN_LENGTH // fewest, 1) * fewest, MAX_RUNS, len(names)) or 1
    length = len(names) / runs

    def cut_near(target: float) -> str:
        nearby = range(int(target - length / 2) + 1, int(target + length / 2) + 1)
        likeness = {at: len(commonprefix(names[at - 1 : at + 1])) for at in nearby}  # noqa: RUF071
        at = min(nearby, key=lambda at: (likeness[at], abs(at - target)))
        return names[at][: likeness[at] + 1]  # Unlabelled neighbours stay with their run.

    cuts = [cut_near(run * length) for run in range(1, runs)]
    assigned = assign_groups([1] * runs, ratios)
    splits: dict[str, list[Path]] = {split: [] for split in ratios}
    for image in images:
        splits[assigned[bisect_right(cuts, str(image))]].append(image)
    return splits


def divide_images(
    images: list[LabelledImage],
    ratios: Mapping[str, float],
    seen: SeenPhotos | None,
    needs_train: bool,
) -> tuple[str, dict[str, list[LabelledImage]]]:
    """Divide data that has no val split, and return the rule in words and the splits."""
    by_path = {image.path: image for image in images}

    def has_labels(path: Path) -> bool:
        return bool(len(by_path[path].objects) or len(by_path[path].ignored))

    paths = list(by_path)
    trained = seen.among(paths) if seen else set()
    fresh = [path for path in paths if path not in trained]
    rule, divided = "by name", hold_out(paths, has_labels, ratios)
    if seen is not None and not needs_train and "test" not in ratios:
        # If every photo was trained on, scoring will say so.
        rule, divided = (
            "by what the model was trained on",
            dict(train=sorted(trained), val=fresh or paths),
        )
    elif fresh and not trained <= set(divided["train"]):
        # Photos were added since. Hold out as many as before, but only among the new ones.
        held = {split: max(len(own), 1) for split, own in divided.items() if split != "train"}
        spare = len(fresh) - sum(held.values())
        divided = hold_out(fresh, has_labels, (dict(train=spare) if spare > 0 else {}) | held)
        divided["train"] = sorted(trained.union(divided.get("train", ())))
        rule = "by name, with every photo that the model has trained on in train"
    return rule, {split: [by_path[path] for path in own] for split, own in divided.items()}
