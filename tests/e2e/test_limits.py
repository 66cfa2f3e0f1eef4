"""The network limits, each just under and just over, and clients that are slow or malformed."""

import gzip
import http.client
import json
import os
import resource
import socket
import time

import h2.events
import numpy as np
import pytest
from e2e.http2 import CHECK, INFER, STREAM_INFER, Connection, frame
from e2e.server import PATIENCE_S, wait_until
from e2e.zoo import busy_request, grpc_failure, infer_request, oip_stub

pytestmark = pytest.mark.sanitized
PREDICT = "/v1/models/negate:predict"
LIMIT = 100_000


def body(size):
    return b'{"inputs":[1]}'.ljust(size)


def message(size):
    request = infer_request("negate", "x", np.float32([1]), id="x" * (size - 100))
    request.id += "x" * (size - request.ByteSize())
    assert request.ByteSize() == size
    return request


def connect(server, data=b""):
    client = socket.create_connection(("127.0.0.1", server.http_port), PATIENCE_S)
    client.sendall(data)
    return client


def read_response(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, json.loads(response.read()).get("error", "")


def post_head(length):
    return f"POST {PREDICT} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n".encode()


def names(reply, setting):
    return reply[0], f"({setting})" in str(reply[1])


@pytest.fixture
def limited(serve, zoo_folder):
    return lambda *flags, **options: serve(
        zoo_folder / "negate", zoo_folder / "busy", *flags, **options
    )


def test_one_body_limit_for_rest_and_grpc(limited):
    server = limited("--max-body-bytes", LIMIT)
    for send in (
        lambda data: server.post(PREDICT, data),
        lambda data: server.post(PREDICT, iter([data[:9], data[9:]])),
        lambda data: server.post(PREDICT, gzip.compress(data), {"Content-Encoding": "gzip"}),
    ):
        assert send(body(LIMIT)) == (200, {"outputs": [-1]})
        for size in (LIMIT + 1, 20_000_000):
            assert names(send(body(size)), "max-body-bytes") == (413, True)
    waiting = connect(server, post_head(LIMIT + 1)[:-2] + b"Expect: 100-continue\r\n\r\n")
    assert names(read_response(waiting), "max-body-bytes") == (413, True)
    assert read_response(connect(server, post_head(10**15)))[0] == 413

    infer = oip_stub(server).ModelInfer
    for options in ({}, {"compression": 2}):
        assert infer(message(LIMIT), **options).model_name == "negate"
        failure = grpc_failure(infer, message(LIMIT + 1), **options)
        assert names(failure, "max-body-bytes") == ("RESOURCE_EXHAUSTED", True)


def test_header_limit(limited):
    server = limited("--max-header-bytes", 2000)
    for size, status in [(2000, 200), (2001, 431)]:
        head = b"GET /v2 HTTP/1.1\r\nX: ".ljust(size - 4, b"x") + b"\r\n\r\n"
        assert names(read_response(connect(server, head)), "max-header-bytes") == (
            status,
            status != 200,
        )
    usual = ":method POST :scheme http :authority t :path content-type application/grpc x"
    room = 2000 - 6 * 32 - len(usual.replace(" ", "") + CHECK)
    connection = Connection(server)
    assert connection.call(CHECK, frame(), {"x": "x" * room})["grpc-status"] == "0"
    result = connection.call(CHECK, frame(), {"x": "x" * (room + 1)})
    assert "(max-header-bytes)" in result["grpc-message"]


def test_stream_limit(limited):
    connection = Connection(limited("--max-streams", 3))
    assert connection.h2.remote_settings.max_concurrent_streams == 3
    streams = [connection.open(CHECK) for _ in range(3)]
    connection.send(streams[2], frame())
    assert connection.result(streams[2])["grpc-status"] == "0"
    connection.h2.remote_settings.max_concurrent_streams = 9
    connection.h2.remote_settings.acknowledge()
    connection.open(CHECK)
    connection.open(CHECK)
    connection.wait_for((h2.events.StreamReset, h2.events.ConnectionTerminated))


def test_connections_at_work_fill_the_limit(limited):
    server = limited("--max-connections", 2, "--threads", 1)
    workers = [Connection(server) for _ in range(2)]
    for worker in workers:
        worker.send(worker.open(INFER), frame(busy_request(90_000).SerializeToString()))
        assert worker.call(CHECK, frame())["grpc-status"] == "0"
    time.sleep(0.3)
    assert names(read_response(connect(server)), "max-connections") == (503, True)
    refused = socket.create_connection(("127.0.0.1", server.grpc_port), PATIENCE_S)
    assert b"(max-connections)" in refused.recv(1000)
    for worker in workers:
        worker.socket.close()


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))


@pytest.mark.parametrize("shortage", ["connections", "descriptors"])
def test_silent_clients_make_way(limited, shortage):
    if shortage == "connections":
        server = limited("--max-connections", 80)
    else:
        server = limited(preexec_fn=few_descriptors)
    silent = [connect(server, b"GET /v2 HTTP/1.1\r\n"[: i % 20]) for i in range(40)]
    silent += [socket.create_connection(("127.0.0.1", server.grpc_port)) for _ in range(40)]
    time.sleep(0.6)
    assert server.predict("negate", [1]) == [-1]
    assert Connection(server).call(CHECK, frame())["grpc-status"] == "0"
    server.wait_for_log("max-connections|Too many open files")
    for client in silent:
        client.close()


def test_a_request_has_to_arrive_in_time(limited):
    server = limited("--receive-timeout-ms", 1000)
    prompt, slow = (connect(server, post_head(20) + b"{") for _ in range(2))
    silent = connect(server)
    connection = Connection(server)
    stream = connection.open(INFER)
    time.sleep(0.2)
    slow.sendall(b" ")
    prompt.sendall(body(20)[1:])
    assert read_response(prompt) == (200, "")
    assert names(read_response(slow), "receive-timeout-ms") == (408, True)
    assert silent.recv(1) == b""
    assert "(receive-timeout-ms)" in connection.result(stream)["grpc-message"]
    prompt.sendall(post_head(20) + body(20))
    assert read_response(prompt) == (200, "")


def test_a_reply_has_to_be_read_in_time(limited):
    connection = Connection(limited("--receive-timeout-ms", 500))
    stream = connection.open(INFER)
    sent = infer_request("negate", "x", np.ones(50_000, np.float32))
    connection.send(stream, frame(sent.SerializeToString()))
    assert connection.wait_for(h2.events.StreamReset, stream).error_code == 8


def test_idle_connections_are_closed(limited):
    server = limited("--idle-timeout-ms", 600)
    client, connection = connect(server), Connection(server)
    for _ in range(2):
        time.sleep(0.1)
        client.sendall(post_head(20) + body(20))
        assert read_response(client) == (200, "")
        assert connection.call(CHECK, frame())["grpc-status"] == "0"
    assert client.recv(1) == b""
    goodbye = connection.wait_for(h2.events.ConnectionTerminated)
    assert b"(idle-timeout-ms)" in goodbye.additional_data


def test_the_default_deadline(limited):
    server = limited("--request-timeout-ms", 500)
    assert server.post("/v1/models/busy:predict", {"inputs": 1}) == (200, {"outputs": 1})
    assert server.post("/v1/models/busy:predict", {"inputs": 90_000})[0] == 504
    assert grpc_failure(oip_stub(server).ModelInfer, busy_request(90_000), timeout=None)[0] == (
        "DEADLINE_EXCEEDED"
    )


def test_memory_of_all_requests_together(limited):
    server = limited("--max-inflight-bytes", 10 * LIMIT)
    assert server.post(PREDICT, body(10 * LIMIT - 5000))[0] == 200
    assert names(server.post(PREDICT, body(10 * LIMIT + 1)), "max-inflight-bytes") == (413, True)

    promises = [connect(server, post_head(9 * LIMIT) + b"{") for _ in range(4)]
    assert server.post(PREDICT, body(2 * LIMIT))[0] == 200
    for client in promises:
        client.close()
    assert wait_until(lambda: server.post(PREDICT, body(9 * LIMIT))[0] == 200)

    hoarder = connect(server, post_head(9 * LIMIT) + body(9 * LIMIT - 1))
    time.sleep(0.2)
    assert names(server.post(PREDICT, body(2 * LIMIT)), "max-inflight-bytes") == (503, True)
    assert server.get("/v2/health/ready")[0] == 200
    assert names(read_response(hoarder), "max-inflight-bytes") == (408, True)
    assert server.post(PREDICT, body(2 * LIMIT))[0] == 200


def test_open_streams_count_as_memory_and_make_way(limited):
    server = limited("--max-inflight-bytes", LIMIT)
    connection = Connection(server)
    streams = [connection.open(STREAM_INFER) for _ in range(200)]
    assert "requests in progress" in connection.result(streams[-1])["grpc-message"]
    assert Connection(server).call(CHECK, frame())["grpc-status"] == "0"
    assert "idle while memory was short" in connection.result(streams[0])["grpc-message"]
    assert wait_until(lambda: server.post(PREDICT, body(LIMIT // 2))[0] == 200)


def test_health_checks_bring_little(zoo):
    for size, status, code in [(900, 200, "5"), (901, 413, "8")]:
        assert zoo.request("GET", "/v2/health/live", b" " * size)[0] == status
        name = b"\x0a" + bytes([(size - 3) % 128 + 128, (size - 3) // 128]) + b"x" * (size - 3)
        assert Connection(zoo).call(CHECK, frame(name))["grpc-status"] == code


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (b"Content-Length: 0\r\nContent-Length: 5", 400),
        (b"Content-Length: 5\r\nTransfer-Encoding: chunked", 400),
        (b"Content-Length : 5", 400),
        (b"Transfer-Encoding: gzip", 501),
        (b"Inference-Header-Content-Length: -1", 400),
    ],
)
def test_unclear_framing_ends_the_connection(zoo, headers, status):
    client = connect(zoo, f"POST {PREDICT} HTTP/1.1\r\n".encode() + headers + b"\r\n\r\n")
    assert read_response(client)[0] == status
    assert client.recv(1) == b""


@pytest.mark.threads
def test_clients_that_leave_at_any_stage(limited):
    server = limited("--idle-timeout-ms", 1000)
    descriptors = f"/proc/{server.process.pid}/fd"
    before = len(os.listdir(descriptors)) + 2  # libuv may open some for its threads.
    large = json.dumps({"inputs": [1] * 20_000}).encode()
    packed = gzip.compress(large)
    for whole in (
        post_head(20) + body(20),
        post_head(len(large)) + large,
        post_head(len(packed))[:-2] + b"Content-Encoding: gzip\r\n\r\n" + packed,
    ):
        for cut in [*range(0, 100, 9), len(whole) - 1, *[len(whole)] * 10]:
            connect(server, whole[:cut]).close()
    assert server.predict("negate", [1]) == [-1]
    wait_until(lambda: len(os.listdir(descriptors)) <= before, "the sockets to close", timeout=15)


def test_shutdown_ends_what_is_left_at_its_deadline(limited):
    server = limited("--shutdown-timeout-ms", 200)
    stuck = connect(server, post_head(20))
    rest = server.connect()
    rest.request("POST", "/v1/models/busy:predict", '{"inputs": 90000}')
    call = oip_stub(server).ModelInfer.future(busy_request(90_000))
    wait_until(lambda: server.metric("tern_handles_in_use", model="busy"))
    server.stop()
    assert stuck.recv(1) == b""
    assert call.code().name == "UNAVAILABLE"
