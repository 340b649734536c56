"""The routes. They are described in docs/serving.md."""

import asyncio
import base64
import io
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from teabud_mm import __version__
from teabud_mm.errors import DataError, UserError
from teabud_mm.images.colours import COLOURS
from teabud_mm.images.decoding import count_pixels
from teabud_mm.runtime.detector import Detector
from teabud_mm.runtime.drawing import preview
from teabud_mm.runtime.results import Result
from teabud_mm.runtime.web import access
from teabud_mm.runtime.web.live import LiveResult, LiveView
from teabud_mm.runtime.writers import NOT_TEXT

PREVIEW_SIDE, LIVE_SIDE = 1600, 960
LIVE_WAIT_SECONDS = 5
POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def create_app(
    detector: Detector, confidence: float, live: LiveView | None = None, token: str | None = None
) -> FastAPI:
    """``confidence`` is the default threshold. A client may go as low as the detector's own."""

    async def admit(request: Request) -> None:
        access.admit(request, token)

    api = APIRouter(prefix="/api", dependencies=[Depends(admit)])
    uploads, watchers = access.RequestSlots(), access.RequestSlots()
    pool = ThreadPoolExecutor(detector.workers)
    Threshold = Annotated[float, Query(ge=detector.spec.confidence, le=1)]

    def answer(
        result: Result, least: float, picture: np.ndarray | None, **more: object
    ) -> Response:
        content = result[result.scores >= least].as_dict(detector.classes) | more
        del content["source"]  # The server's paths and addresses are not the client's business.
        if picture is not None:
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
            content["preview"] = "data:image/jpeg;base64," + base64.b64encode(jpeg.data).decode()
        return JSONResponse(content, headers={"Cache-Control": "no-store"})

    def detect_in(photo: bytes, least: float, with_preview: bool) -> Response:
        try:
            result = detector(photo, alone=uploads.taken == 1 and not live)
            return answer(
                result, least, preview(io.BytesIO(photo), PREVIEW_SIDE) if with_preview else None
            )
        except DataError as error:
            return JSONResponse(dict(detail=error.faults[0]), 400)
        except UserError as error:
            return JSONResponse(dict(detail=str(error)), 500)

    @api.get("/model")
    async def model() -> dict:
        return dict(
            classes=detector.classes,
            colours=COLOURS,
            not_text=NOT_TEXT,
            size_wh=detector.spec.size_wh,
            confidence=confidence,
            min_confidence=detector.spec.confidence,
            camera=live is not None,
            limits=dict(
                bytes=access.MAX_UPLOAD_BYTES, pixels=access.MAX_PIXELS, waiting=access.MAX_WAITING
            ),
        )

    @api.post("/detect")
    async def detect(
        request: Request, confidence: Threshold = confidence, preview: bool = False
    ) -> Response:
        with uploads.one():
            photo = await access.read_upload(request)
            try:
                pixels = await asyncio.to_thread(count_pixels, io.BytesIO(photo))
            except DataError as error:
                raise HTTPException(400, error.faults[0]) from None
            if pixels > access.MAX_PIXELS:
                raise HTTPException(413, f"a photo may have {access.MAX_PIXELS:,} pixels")
            return await asyncio.wrap_future(pool.submit(detect_in, photo, confidence, preview))

    def show(latest: LiveResult, least: float, with_preview: bool) -> Response:
        result = latest.result
        assert result.pixels is not None
        picture = preview(result.pixels, LIVE_SIDE) if with_preview else None
        return answer(result, least, picture, serial=latest.serial, fps=round(latest.fps, 1))

    @api.get("/live")
    async def newest(
        after: int = 0, confidence: Threshold = confidence, preview: bool = False
    ) -> Response:
        if not live:
            raise HTTPException(404, "the server was started without --camera")
        with watchers.one():
            deadline = time.monotonic() + LIVE_WAIT_SECONDS
            while (latest := live.latest) is None or latest.serial == after:
                if live.fault or time.monotonic() > deadline:
                    raise HTTPException(
                        503, live.fault or "the camera sends no frames", {"Retry-After": "1"}
                    )
                await asyncio.sleep(0.003)
            return await asyncio.to_thread(show, latest, confidence, preview)

    # FastAPI's own documentation pages would load scripts from other sites.
    app = FastAPI(title="teabud_mm", version=__version__, docs_url=None, redoc_url=None)
    app.include_router(api)
    app.mount("/", _Page(directory=Path(__file__).with_name("page"), html=True))
    return app


class _Page(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update({"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"})
        return response
