"""Open Inference Protocol requests, and three ways to send many of them to a loopback port."""

import http.client
import json
import re
import selectors
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tritonclient.grpc import service_pb2
from tritonclient.utils import np_to_triton_dtype

from served.processes import cpu_seconds, family, memory_mb

HERE = Path(__file__).resolve().parent
SECONDS = 2


@dataclass
class Request:
    path: str
    body: bytes
    headers: dict

    def header_lines(self):
        return [f"{name}: {value}" for name, value in self.headers.items()]


@dataclass
class Result:
    per_second: float
    p50_ms: float
    p99_ms: float
    cpu_us: float  # The server's, for one request.
    memory_mb: float


def describe(name, array):
    return {"name": name, "shape": array.shape, "datatype": np_to_triton_dtype(array.dtype)}


def as_json(array, name="x", model="model"):
    body = json.dumps({"inputs": [{**describe(name, array), "data": array.ravel().tolist()}]})
    headers = {"Content-Type": "application/json"}
    return Request(f"/v2/models/{model}/infer", body.encode(), headers)


def as_binary(array, name="x", model="model"):
    tensor = {**describe(name, array), "parameters": {"binary_data_size": array.nbytes}}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    headers = {"Inference-Header-Content-Length": len(head)}
    return Request(f"/v2/models/{model}/infer", head + array.tobytes(), headers)


def as_grpc(array, name="x", model="model"):
    message = service_pb2.ModelInferRequest(
        model_name=model, inputs=[describe(name, array)], raw_input_contents=[array.tobytes()]
    ).SerializeToString()
    body = struct.pack(">BI", 0, len(message)) + message
    headers = {"content-type": "application/grpc", "te": "trailers"}
    return Request("/inference.GRPCInferenceService/ModelInfer", body, headers)


def ask(port, request):
    """Returns the status and the body."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", request.path, request.body, request.headers)
        response = connection.getresponse()
        return response.status, response.read()


def wrk(server, request, body_file, clients, seconds):
    """Returns the count, the duration in seconds, and p50 and p99 in microseconds."""
    command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--timeout=30", "-s", HERE / "wrk.lua"]
    command += [f"-H{line}" for line in request.header_lines()]
    command += [f"http://127.0.0.1:{server.http_port}{request.path}", body_file]
    report = json.loads(subprocess.check_output(command, timeout=seconds + 30).splitlines()[-1])
    assert report["count"] and not report["failed"], report
    return report["count"], report["us"] / 1e6, report["p50"], report["p99"]


def h2load(server, request, body_file, clients, seconds):
    """Likewise over gRPC, for Tern alone: h2load cannot see a call fail, so the metrics must."""
    log = body_file.with_name("log")
    command = ["h2load", f"-c{clients}", f"-D{seconds}", "-d", body_file, f"--log-file={log}"]
    command += [f"-H{line}" for line in request.header_lines()]
    command += [f"http://{server.grpc_address}{request.path}"]
    before = server.metric("tern_requests_total", status="ok")
    subprocess.check_output(command, timeout=seconds + 30)
    times = np.loadtxt(log, usecols=2)
    succeeded = server.metric("tern_requests_total", status="ok") - before
    assert succeeded >= len(times) > 0, f"{succeeded} of {len(times)} calls succeeded"
    return len(times), seconds, *np.percentile(times, [50, 99])


def saturate(server, request, clients, seconds=SECONDS):
    """Each client has a connection, and sends again as soon as it has an answer."""
    tool = h2load if request.path.startswith("/inference.") else wrk
    pids = family(server.process.pid)
    with tempfile.TemporaryDirectory() as folder:
        body_file = Path(folder) / "body"
        body_file.write_bytes(request.body)
        before = cpu_seconds(pids)
        count, elapsed, p50, p99 = tool(server, request, body_file, clients, seconds)
        cpu = cpu_seconds(pids) - before
    return Result(count / elapsed, p50 / 1000, p99 / 1000, cpu / count * 1e6, memory_mb(pids))


def read_status(connection):
    """Reads one whole reply."""
    data = b""
    while True:
        piece = connection.recv(65536)
        assert piece, "the server closed a connection"
        data += piece
        head, gap, body = data.partition(b"\r\n\r\n")
        if gap and len(body) == int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            return int(head.split()[1])


def pace(port, request, per_second, seconds):
    """Sends at a steady rate, however slow the answers, on as many connections as that takes.
    Returns a row for each answer: when it came, how long it took, and its status."""
    lines = [f"POST {request.path} HTTP/1.1", "Host: 127.0.0.1", *request.header_lines()]
    lines += [f"Content-Length: {len(request.body)}", "", ""]
    message = "\r\n".join(lines).encode() + request.body
    idle, sent_at, answers, sent = [], {}, [], 0
    start = time.perf_counter()
    with selectors.DefaultSelector() as selector:
        while (now := time.perf_counter() - start) < seconds:
            for _ in range(int(now * per_second) + 1 - sent):
                if not idle:
                    idle.append(socket.create_connection(("127.0.0.1", port), timeout=30))
                    selector.register(idle[0], selectors.EVENT_READ)
                connection = idle.pop()
                sent_at[connection] = time.perf_counter()
                connection.sendall(message)
                sent += 1
            for key, _ in selector.select(sent / per_second - now):
                status = read_status(key.fileobj)
                end = time.perf_counter()
                answers.append((end - start, end - sent_at[key.fileobj], status))
                idle.append(key.fileobj)
    for connection in sent_at:
        connection.close()
    return np.array(answers)
