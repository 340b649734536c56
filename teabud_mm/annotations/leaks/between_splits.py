"""From links between images to what they mean for a dataset's splits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teabud_mm.annotations.leaks.links import Kind, Link, connected_groups, find_links


@dataclass(frozen=True)
class Finding:
    """``image`` shows ``overlap`` of its area again in ``partner``, of an earlier split."""

    kind: str
    split: str
    image: str
    partner_split: str
    partner: str
    overlap: float
    agreement: float | None


@dataclass(frozen=True)
class LeakReport:
    """``copies`` lists the groups of files that show one picture, within a split or across."""

    leaks: list[Finding]
    same_scene: list[Finding]
    copies: list[list[str]]
    distinct_images: int


def find_leaks(splits: Mapping[str, Sequence[Path]], **options: Any) -> LeakReport:
    """Compare ``splits``, given with train first. ``options`` are those of ``find_links``."""
    paths = [path for images in splits.values() for path in images]
    sides = [split for split, images in splits.items() for _ in images]
    links = find_links(paths, sides, **options)
    copy_links = [link for link in links if link.kind in (Kind.BYTE_COPY, Kind.COPY)]
    groups = connected_groups(len(paths), copy_links)
    byte_groups = connected_groups(len(paths), (x for x in links if x.kind == Kind.BYTE_COPY))
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)

    def finding(image: int, partner: int, kind: Kind, overlap: float, link: Link | None) -> Finding:
        names = (sides[image], str(paths[image]), sides[partner], str(paths[partner]))
        return Finding(kind.value, *names, round(overlap, 3), link and round(link.agreement, 3))

    # A group's lowest index stands for it, and lies in its earliest split.
    leaks: list[Finding] = []
    same_scene: list[Finding] = []
    for index, group in enumerate(groups):
        if sides[byte_groups[index]] != sides[index]:
            leaks.append(finding(index, byte_groups[index], Kind.BYTE_COPY, 1.0, None))
        elif sides[group] != sides[index]:
            leaks.append(finding(index, group, Kind.COPY, 1.0, None))
    for link in links:
        ends = (groups[link.first], groups[link.second])
        if ends[0] != ends[1]:
            (same_scene if link.kind == Kind.SCENE else leaks).extend(
                finding(index, partner, link.kind, float(overlap), link)
                for group, partner, overlap in zip(ends, ends[::-1], link.shared, strict=True)
                for index in members[group]
                if partner < index and sides[partner] != sides[index]
            )
    copies = [[str(paths[index]) for index in own] for own in members.values() if len(own) > 1]
    return LeakReport(leaks, same_scene, copies, len(members))
