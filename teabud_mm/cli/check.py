"""Count a dataset, draw it, and find its faults and its leaks between splits."""

import argparse
import json
from pathlib import Path
from typing import Any

from teabud_mm.cli.arguments import DATA_HELP, add_reading_arguments, whole_number

MAX_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help=DATA_HELP)
    add_reading_arguments(parser)
    parser.add_argument("--imgsz", type=whole_number(32), default=640, help="to judge box sizes")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/check"))
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def run(data: str, imgsz: int, work_dir: Path, as_json: bool, **reading: Any) -> int:
    from teabud_mm.annotations.check import check_dataset

    report = check_dataset(data, imgsz, work_dir, **reading)
    print(json.dumps(report, indent=2) if as_json else _as_text(report, work_dir))
    return 1 if report["problems"] or report["leaks"] else 0


def _as_text(report: dict, work_dir: Path) -> str:
    small = report["small_boxes"]
    classes = ", ".join(f"{name} ({count})" for name, count in report["boxes_per_class"].items())
    lines = [
        f"{report['images']} images ({report['distinct_images']} distinct), "
        f"{report['boxes']} boxes",
        f"Classes: {classes}",
        *([f"Keypoints: {', '.join(report['keypoints'])}"] if report["keypoints"] else []),
        *report["notes"],
        f"{small['count']} boxes have a side under {small['side']} px at {small['imgsz']} px",
    ]
    leaked, alike = (len({x["image"] for x in report[key]}) for key in ("leaks", "same_scene"))
    sections = {
        f"Faults: {len(report['problems'])}": report["problems"],
        f"Leaks: {leaked} images show pixels of another split": [
            f"{x['kind']}, {x['overlap']:.0%}: {x['split']} {Path(x['image']).name} in "
            f"{x['partner_split']} {Path(x['partner']).name}"
            for x in report["leaks"]
        ],
    }
    for title, entries in sections.items():
        lines += ["", title, *(f"  {entry}" for entry in entries[:MAX_SHOWN])]
        if len(entries) > MAX_SHOWN:
            lines.append(f"  ... and {len(entries) - MAX_SHOWN} more")
    if leaked:
        lines.append("Leaks inflate every score. `teabud split` makes a split without them.")
    if alike:
        lines.append(
            f"\n{alike} images show a scene of another split at another time. That is no leak, "
            "but scores on them say little about a new garden."
        )
    if report["images"]:
        lines.append(f"\nThe full report and the pictures are in {work_dir}")
    return "\n".join(lines)
