"""Who may use the API, and how much of it at once."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

MAX_UPLOAD_BYTES = 40_000_000
MAX_PIXELS = 64_000_000
MAX_WAITING = 24
UPLOAD_SECONDS = 60


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def admit(request: Request, token: str | None) -> None:
    """Without a token, another site open in the user's browser must still not reach us."""
    if token:
        given = request.headers.get("authorization", "")
        if not secrets.compare_digest(given.encode("latin-1"), f"Bearer {token}".encode()):
            raise HTTPException(
                401,
                "send the token as 'Authorization: Bearer TOKEN'",
                {"WWW-Authenticate": "Bearer"},
            )
        return
    origin = request.headers.get("origin")
    if not is_loopback(request.url.hostname or "") or origin not in (
        None,
        f"http://{request.url.netloc}",
    ):
        raise HTTPException(
            403, "without a token, only this machine's own page and programs are served"
        )


class RequestSlots:
    """Limits how many requests wait. They all run on the event loop, so no lock is needed."""

    def __init__(self) -> None:
        self.taken = 0

    @contextmanager
    def one(self) -> Iterator[None]:
        if self.taken >= MAX_WAITING:
            raise HTTPException(
                503, f"{MAX_WAITING} requests are waiting; try again", {"Retry-After": "1"}
            )
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


async def read_upload(request: Request) -> bytes:
    too_large = f"a photo may have {MAX_UPLOAD_BYTES:,} bytes"
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise HTTPException(413, too_large)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(
            415, "send the photo's bytes as the body (curl --data-binary), not a form"
        )

    async def read() -> bytes:
        chunks, size = [], 0
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_UPLOAD_BYTES:
                raise HTTPException(413, too_large)
        return b"".join(chunks)

    try:
        return await asyncio.wait_for(read(), UPLOAD_SECONDS)
    except (asyncio.TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the photo must arrive whole within {UPLOAD_SECONDS} s") from None
