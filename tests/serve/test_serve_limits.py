"""Malformed, huge and slow requests get a clear status, and leave the server serving."""

import contextlib
import http.client
import json
import random
import socket

import numpy as np
import pytest
from small_models import echo, long_loop

INFER = "/v2/models/echo/infer"
GOOD = {"name": "x", "datatype": "INT8", "shape": [2], "data": [1, 2]}
HEAD = f"POST {INFER} HTTP/1.1\r\nContent-Length: %d\r\n\r\n".encode()


@pytest.fixture(scope="module")
def server(serving):
    limits = ["--max-request", "1M", "--timeout", 1]
    with serving(*limits, echo=echo(x=(np.int8, [None]))) as started:
        yield started


def send(server, body, path=INFER, method="POST", headers=None):
    connection = http.client.HTTPConnection(server.address, timeout=60)
    encoded = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, path, encoded, headers or {})
    return connection


def answer(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return response.status, response.read()


def ask(*arguments, **options):
    status, body = answer(send(*arguments, **options))
    return status, json.loads(body)


def connect(server):
    host, port = server.address.split(":")
    return socket.create_connection((host, int(port)), timeout=60)


def assert_serving(server):
    assert ask(server, {"inputs": [GOOD]})[1]["outputs"][0]["data"] == [1, 2]


def changed(**fields):
    return {"inputs": [GOOD | fields]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "too deeply"),
        ("[]", '"inputs" is missing'),
        ({"inputs": []}, '"x" is missing'),
        ({"inputs": [GOOD, GOOD]}, "twice"),
        ({"inputs": [GOOD], "outputs": [{"name": "z"}]}, '"z"'),
        ({"inputs": [GOOD], "parameters": {"sequence_id": -1}}, "sequence_id"),
        (changed(name="w"), '"w"'),
        (changed(datatype="FP8"), "FP8"),
        (changed(shape=[-1]), "expected a count"),
        (changed(shape=[2_000_000_000]), "it has 2 elements"),
        (changed(shape=[2_000_000_000] * 4), 'input "x"'),
        (changed(shape=[1, 2]), "[1, 2]"),
        (changed(data=[1, 128]), "element 1 is 128"),
        (changed(data=[-129, 1]), "element 0 is -129"),
        (changed(data=[1, 2.5]), "element 1 is 2.5"),
        (changed(datatype="BYTES", data=["a", "b"]), '"x"'),
        (changed(parameters={"binary_data_size": 2}), "cut short"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_is_told_its_fault(server, body, message):
    status, said = ask(server, body)
    assert status == 400 and message in said["error"], said


def test_paths_methods_and_headers(server):
    assert ask(server, "", "/v2/models/other/infer")[0] == 404
    assert ask(server, "", "/v2/models/echo/versions/2/infer")[0] == 404
    assert ask(server, "", "/")[0] == 404
    assert ask(server, None, method="GET")[0] == 405
    assert ask(server, "{}", headers={"Content-Encoding": "gzip"})[0] == 415
    assert ask(server, "{}", headers={"Inference-Header-Content-Length": "3"})[0] == 400
    assert ask(server, "{}", headers={"Padding": "x" * 50_000})[0] == 431
    assert ask(server, iter([json.dumps({"inputs": [GOOD]}).encode()]))[0] == 200  # In chunks.


def test_changed_bytes_never_stop_it(server):
    binary = {"name": "x", "datatype": "BYTES", "shape": [2], "parameters": {"binary_data_size": 9}}
    choose = random.Random(0)
    for described, tail in [(GOOD, b""), (binary, b"\1\0\0\0a\0\0\0\0")] * 150:
        text = json.dumps({"inputs": [described]}).encode()
        body = bytearray(text + tail)
        for _ in range(choose.randint(1, 3)):
            body[choose.randrange(len(body))] = choose.choice(b'019-e.,:"[]{}\\ \0\xff')
        status, _ = ask(server, body, headers={"Inference-Header-Content-Length": len(text)})
        assert status in (200, 400)
    assert_serving(server)


def test_a_huge_request_is_refused_before_its_body(server):
    with connect(server) as client:
        client.sendall(HEAD % 10**12)
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    assert ask(server, bytes(5 << 20))[0] == 413
    assert ask(server, iter([bytes(1 << 16)] * 40))[0] == 413
    assert_serving(server)


def test_slow_clients_hold_nobody_up(server):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(100)]
        for index, client in enumerate(clients):
            client.sendall((HEAD % 100 + b"{")[: 10 if index % 2 else None])
        assert_serving(server)
        assert {client.recv(12) for client in clients} == {b"HTTP/1.1 408"}


def test_what_is_not_http_and_what_is_unusual(server):
    body = json.dumps({"inputs": [GOOD]}).encode()
    with connect(server) as client:
        client.sendall(b"\x16\x03\x01 hello\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")
    with connect(server) as client:
        client.sendall((HEAD % len(body))[:-2] + b"Expect: 100-continue\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        client.sendall(body + HEAD % len(body) + body)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read().count(b"HTTP/1.1 200") == 2


def send_endless(server):
    turns = {"name": "n", "datatype": "INT64", "shape": [], "data": [9_000_000]}
    x = {"name": "x", "datatype": "FP32", "shape": [5000], "data": [1] * 5000}
    return send(server, {"inputs": [turns, x]}, "/v2/models/loop/infer")


def test_a_full_queue_and_a_long_run(serving):
    with serving("--workers", 1, "--max-queue", 1, "--timeout", 0.5, loop=long_loop()) as server:
        statuses = [answer(sent)[0] for sent in [send_endless(server) for _ in range(6)]]
    assert set(statuses) == {503, 504}


def test_a_signal_lets_requests_under_way_finish(serving):
    with serving("--timeout", 0.5, loop=long_loop()) as server, connect(server) as idle:
        sent = send_endless(server)
        assert ask(server, None, "/v2/health/ready", "GET")[0] == 200
        server.terminate()
        assert answer(sent)[0] == 504
        assert idle.recv(1) == b""
        assert server.wait(timeout=60) == 0
