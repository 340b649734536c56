"""Time each stage of a bundle on this machine."""

import argparse
import json
from pathlib import Path

from teabud_mm.cli.arguments import whole_number

STAGES = dict(
    read="decode and letterbox", network="network", boxes="boxes and NMS", latency="latency"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path)
    parser.add_argument("photos", nargs="*", help="default: the bundle's reference, as a JPEG")
    parser.add_argument("--rounds", type=whole_number(1, 100_000), default=100)
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def run(bundle: Path, photos: list[str], rounds: int, as_json: bool) -> None:
    from teabud_mm.errors import UserError
    from teabud_mm.runtime import Detector, checks
    from teabud_mm.runtime.bundle import read_bundle
    from teabud_mm.runtime.sources import open_source

    files = open_source(*photos).photos if photos else [checks.reference_photo(read_bundle(bundle))]
    if not files:
        raise UserError("bench takes photos, not a video or a camera")
    with Detector(bundle) as detector:
        times = checks.bench(detector, files, rounds)
    if as_json:
        print(json.dumps(times, indent=2))
        return
    print(f"{'one picture at a time':<24}{'median':>10}{'95%':>10}")
    for stage, title in STAGES.items():
        print(f"{title:<24}{times['median_ms'][stage]:>7.2f} ms{times['p95_ms'][stage]:>7.2f} ms")
    print(
        f"throughput: {times['pictures_per_second']:.1f} pictures a second with "
        f"{times['in_flight']} in flight; {times['boxes_per_picture']:.0f} boxes in each"
    )
