"""``teabud serve`` as a library call."""

import secrets
import socket
from contextlib import nullcontext
from urllib.parse import quote

import uvicorn

from teabud_mm.errors import UserError
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.sources import open_live
from teabud_mm.runtime.web.access import is_loopback
from teabud_mm.runtime.web.app import create_app
from teabud_mm.runtime.web.live import LiveView

LOWEST_CONFIDENCE = 0.05  # The page's slider goes down to here without asking again.
MIN_TOKEN_LENGTH = 16


def serve(
    detector: Detector,
    camera: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
) -> None:
    """Serve until interrupted. Beyond loopback, a token is made up if none is given."""
    if token and (len(token) < MIN_TOKEN_LENGTH or not all("!" <= x <= "~" for x in token)):
        raise UserError(
            f"the token needs {MIN_TOKEN_LENGTH} or more ASCII characters, and no space"
        )
    confidence = detector.spec.confidence
    detector = detector.with_confidence(min(confidence, LOWEST_CONFIDENCE))
    live = LiveView(detector, open_live(camera)) if camera is not None else None
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    address, port = listener.getsockname()[:2]
    made_up = None if token or is_loopback(address) else secrets.token_urlsafe()
    app = create_app(detector, confidence, live, token or made_up)
    shown = socket.gethostname() if address in ("0.0.0.0", "::") else address
    # A browser never sends the part after the #, so the token stays out of logs on the way.
    secret = f"#token={quote(made_up)}" if made_up else "#token=YOUR_TOKEN" if token else ""
    print(f"Open http://{f'[{shown}]' if ':' in shown else shown}:{port}/{secret}", flush=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
    with listener, live or nullcontext():
        uvicorn.Server(config).run([listener])
