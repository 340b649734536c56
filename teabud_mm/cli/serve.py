"""Serve a web page and an HTTP API that detect in uploads and in a camera."""

import argparse
import os
from typing import Any

from teabud_mm.cli.arguments import whole_number
from teabud_mm.cli.detector_arguments import add_detector_arguments, open_detector

TOKEN_VARIABLE = "TEABUD_TOKEN"  # Not an argument, which every user of the machine could read.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_detector_arguments(parser)
    parser.add_argument("--camera", help="a camera's number, a stream's URL, or a video to loop")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help=f"beyond loopback, clients need the token in {TOKEN_VARIABLE}, or else one is printed",
    )
    parser.add_argument("--port", type=whole_number(0, 65535), default=8000)


def run(camera: str | None, host: str, port: int, **model: Any) -> None:
    from teabud_mm.runtime.web.server import serve

    with open_detector(**model) as detector:
        serve(detector, camera, host, port, os.environ.get(TOKEN_VARIABLE))
