import io
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest
from PIL import Image

from benchmarks.serving import served
from teabud_mm.runtime import Detector
from teabud_mm.runtime.web import access, server
from tests.helpers import write_canopy, write_video


@pytest.fixture(scope="module")
def running(bundle):
    with (
        served(bundle) as (address, pid),
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        yield client, psutil.Process(pid)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uploads")
    return [write_canopy(folder / "a.jpg", (480, 360), seed).read_bytes() for seed in range(7)]


def blank_png(size_wh):
    content = io.BytesIO()
    Image.new("1", size_wh).save(content, "PNG")
    return content.getvalue()


def test_2000_requests_from_16_clients_lose_nothing_and_leave_memory_flat(running, bundle, photos):
    client, process = running
    cases = [(photo, 200, Detector(bundle)(photo).xyxy.ravel().tolist()) for photo in photos]
    cases += [(b"", 400, None), (photos[0][:3000], 400, None), (blank_png((9000, 9000)), 413, None)]

    def ask(number):
        body, status, xyxy = cases[number % len(cases)]
        response = client.post("api/detect", content=body)
        assert response.status_code == status
        if xyxy is not None:
            assert [x for box in response.json()["xyxy"] for x in box] == pytest.approx(
                xyxy, abs=0.02
            )
        return status

    ask(0)  # A lone request opens a session of its own, which the crowd may reach only later.
    with ThreadPoolExecutor(16) as clients:
        list(clients.map(ask, range(300)))
        warm = process.memory_info().rss
        assert Counter(clients.map(ask, range(2000))) == {200: 1400, 400: 400, 413: 200}
    assert process.memory_info().rss - warm < 10e6


def test_the_threshold_and_the_refusals(running, photos):
    client = running[0]
    assert client.base_url.host == "127.0.0.1"

    def post(query="", **options):
        return client.post(f"api/detect{query}", **dict(content=photos[0]) | options)

    assert post("?confidence=0.05").json()["count"] > post("?confidence=1").json()["count"] == 0
    assert post("?confidence=0.001").status_code == post("?confidence=nan").status_code == 422
    assert post(content=None, files=dict(photo=photos[0])).status_code == 415
    assert post(content=b"/etc/passwd").status_code == 400
    assert post(headers=dict(host="rebound.invalid")).status_code == 403
    assert post(headers=dict(origin="http://other.invalid")).status_code == 403
    assert post(content=iter([bytes(access.MAX_UPLOAD_BYTES + 1)])).status_code == 413
    assert client.get("api/live").status_code == client.get("%2e%2e/app.py").status_code == 404


def test_a_full_queue_and_an_oversized_upload_are_refused_before_the_body(running, photos):
    client = running[0]

    def announce(size):
        connection = socket.create_connection((client.base_url.host, client.base_url.port), 30)
        connection.sendall(
            b"POST /api/detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % size
        )
        return connection

    def eventually(status):
        return any(
            time.sleep(0.05) or client.post("api/detect", content=photos[0]).status_code == status
            for _ in range(100)
        )

    with announce(access.MAX_UPLOAD_BYTES + 1) as connection:
        assert b"413" in connection.recv(20)
    with ExitStack() as stalled:
        for _ in range(access.MAX_WAITING):
            stalled.enter_context(announce(1000))
        assert eventually(503)
    assert eventually(200)


def test_a_token_guards_the_api_and_the_camera(bundle, tmp_path):
    token, video = "sixteen-or-more-letters", write_video(tmp_path / "a.avi", 5)
    with served(bundle, "--camera", video, TEABUD_TOKEN=token) as (address, _):
        assert token not in address
        client = httpx.Client(base_url=address.partition("#")[0], timeout=60, trust_env=False)
        for headers in ({}, dict(authorization="Bearer wrong"), dict(authorization=b"\xff")):
            assert client.get("api/live", headers=headers).status_code == 401
            assert client.post("api/detect", headers=headers).status_code == 401
        client.headers["authorization"] = f"Bearer {token}"
        first = client.get("api/live").json()
        second = client.get("api/live", params=dict(after=first["serial"])).json()
        assert second["captured_at"] > first["captured_at"]
        assert str(tmp_path) not in str(first)
        video.write_bytes(b"unplugged")
        assert any(time.sleep(0.1) or client.get("api/live").status_code == 503 for _ in range(50))


def test_beyond_loopback_a_token_is_made_up(bundle, monkeypatch, capsys):
    tokens = []
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    monkeypatch.setattr(server, "create_app", lambda *arguments: tokens.append(arguments[-1]))
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda *_: None)
    server.serve(Detector(bundle), port=0)
    assert len(tokens[0]) >= 32
    assert f"#token={tokens[0]}" in capsys.readouterr().out
    assert not any(map(access.is_loopback, ["0.0.0.0", "::", "192.0.2.1", "localhost.invalid"]))
