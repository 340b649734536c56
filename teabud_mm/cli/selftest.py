"""Check that this machine gives a bundle's reference outputs."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path)


def run(bundle: Path) -> int:
    from teabud_mm.runtime import Detector, checks
    from teabud_mm.runtime.bundle import read_bundle

    opened = read_bundle(bundle)
    with Detector(bundle) as detector:
        agreements = checks.selftest(opened, detector.network)
    score_limit, box_limit = checks.TOLERANCES[opened.precision]
    for core in agreements:
        print(
            f"{f'NPU core {core.core}' if opened.target else 'CPU'}: "
            f"{'passed' if core.passed else 'FAILED'}; score error {core.score_error:.4f} "
            f"(limit {score_limit}), box error {core.box_error:.4f} (limit {box_limit}), "
            f"{core.boxes} boxes where the converter saw {core.expected_boxes}"
        )
    return int(not all(core.passed for core in agreements))
