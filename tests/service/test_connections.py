"""Clients that are slow, large or offer what the server does not speak, and requests that take long."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.service.servers import PATIENCE, serving, shop, wait_for

IMPATIENT = "from nearkin.service.http import connection; connection.SECONDS_TO_ARRIVE = 0.5"
# A named metric takes as long as the file "hold" exists, as if it were compiling.
HOLDING = """
import pathlib, time
from nearkin.service import answers
compare = answers.least_overlap
def held(*arguments):
    pathlib.Path({folder!r}, "held").touch()
    while pathlib.Path({folder!r}, "hold").exists():
        time.sleep(0.01)
    return compare(*arguments)
answers.least_overlap = held
"""


def connected(server):
    return socket.create_connection((server.base_url.host, server.base_url.port), PATIENCE)


def until_closed(client):
    received = b""
    with suppress(ConnectionError):
        while part := client.recv(65536):
            received += part
    return received


def test_an_offer_of_http_2_is_declined_and_the_body_is_read(shared):
    offer = {
        "connection": "Upgrade, HTTP2-Settings",
        "upgrade": "h2c",
        "http2-settings": "AAMAAABkAAQAoAAAAAIAAAAA",
    }
    body, expected = b'{"user": 7}', shared.read("/recommend", user=7)
    for content in (body, iter([body]), body):  # with a length, and chunked
        reply = shared.post(
            "/recommend", content=content, headers={**offer, "content-type": "application/json"}
        )
        assert reply.json() == expected
    assert shared.get("/recommend?user=7", headers=offer).json() == expected


def test_half_a_request_is_dropped_and_a_slow_answer_is_not(tmp_path):
    (tmp_path / "hold").touch()
    head = b"POST /recommend HTTP/1.1\r\nhost: localhost\r\n"
    halves = [
        b"",
        head,
        head + b"content-length: 99\r\n\r\n{",
        b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\nGE",
    ]
    with (
        serving(shop(tmp_path), prelude=IMPATIENT + HOLDING.format(folder=str(tmp_path))) as server,
        ThreadPoolExecutor(50) as pool,
        ExitStack() as stack,
    ):
        stack.callback((tmp_path / "hold").unlink, missing_ok=True)
        slow = [pool.submit(server.read, "/similar", item="7", metric="cosine") for _ in range(50)]
        wait_for((tmp_path / "held").exists)
        clients = [stack.enter_context(connected(server)) for _ in halves]
        for client, half in zip(clients, halves, strict=True):
            client.sendall(half)
        assert [until_closed(client).count(b"HTTP/1.1") for client in clients] == [0, 0, 0, 1]

        for path, query in (
            ("/recommend", {"user": 7, "explain": True}),
            ("/similar", {"item": 7}),
            ("/search", {}),
        ):
            assert server.read(path, **query)
        assert server.rate(("7", "NA", 5)).status_code == 200
        assert not any(request.done() for request in slow)
        (tmp_path / "hold").unlink()
        assert all(request.result() for request in slow)


@pytest.mark.slow
def test_more_idle_clients_than_the_usual_limit_of_files_shut_out_nobody(tmp_path):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if min(soft, hard) < 2000:
        pytest.skip("this process may not open enough files")
    prelude = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (1024, {hard}))"
    with serving(shop(tmp_path), prelude=prelude) as server, ExitStack() as stack:
        for _ in range(1050):
            stack.enter_context(connected(server)).sendall(b"GET /health HT")
        assert server.get("/health", headers={"connection": "close"}).status_code == 200
        assert server.get("/health").status_code == 200
        wait_for(lambda: psutil.Process(server.process.pid).num_fds() > 1050)


def test_a_head_that_never_ends_is_refused(shared):
    with connected(shared) as client:
        with suppress(ConnectionError):
            client.sendall(b"GET /health HTTP/1.1\r\nlong: " + b"x" * 2**21)
        assert b"200 OK" not in until_closed(client)
    assert shared.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("path", "shape", "place"),
    [
        ("/recommend", lambda many: {"where": many}, "body.where: may have at most 100"),
        ("/recommend", lambda many: {"where": {"kind": many}}, "body.where.kind"),
        ("/recommend", lambda many: {"history": many}, "body.history"),
        ("/recommend", lambda many: many, "body: may have at most 100"),
        ("/ratings", lambda many: [many], "body.0: may have at most 100"),
        ("/items", lambda many: [{"id": 1, "features": many}], "body.0.features: may have at most 100"),
    ],
)
def test_an_object_of_very_many_members_is_refused_before_they_are_looked_at(shared, path, shape, place):
    content = json.dumps(shape({str(number): {} for number in range(220_000)}))
    memory = psutil.Process(shared.process.pid).memory_info
    before = memory().rss
    reply = shared.post(path, content=content, headers={"content-type": "application/json"})
    assert (reply.status_code, reply.json()["detail"][: len(place)]) == (422, place)
    assert memory().rss - before < 150 * 2**20
