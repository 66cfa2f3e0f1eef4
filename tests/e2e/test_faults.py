"""No descriptors, a full disk, a kill during an update, and clients that leave."""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
from contextlib import closing, contextmanager

import numpy as np
import onnx
import pytest
from e2e import models
from e2e.leavers import begin, grpc_bytes, leave, rest_bytes
from e2e.load import holds_nothing, occupy, receive, send
from e2e.models import install, offset
from e2e.server import PATIENCE_S, Server, wait_until
from e2e.zoo import infer_request, oip_stub
from support import TERN, tern

pytestmark = pytest.mark.sanitized
ZERO = {"instances": [[0]]}


@contextmanager
def no_descriptors(server):
    """The server keeps those that it has, and can open no other."""
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)


def post(connection, path, body=None):
    connection.request("POST", path, json.dumps(body or {}))
    response = connection.getresponse()
    return response.status, json.loads(response.read() or "{}")


def test_without_descriptors_models_serve_on_and_catch_up_later(serve, tmp_path):
    install(tmp_path / "m", offset(1))
    install(tmp_path / "lazy", offset(5))
    (tmp_path / "lazy" / "model.json").write_text('{"load-on-demand": true}')
    server = serve(tmp_path, "--model-control")
    before = server.descriptors()
    with closing(server.connect()) as client:
        assert post(client, "/v1/models/m:predict", ZERO)[0] == 200
        with no_descriptors(server):
            install(tmp_path / "m", offset(2), 2)
            server.wait_for_log("cannot look for models just now: .*Too many open files")
            for path in ("/v1/models/lazy:predict", "/v2/repository/models/m/load"):
                status, reply = post(client, path, ZERO)
                assert status == 503
                assert "Too many open files" in reply["error"]
            assert post(client, "/v1/models/m:predict", ZERO) == (200, {"predictions": [[1]]})
    server.wait_for_log("'m' version 2 is serving")
    server.wait_for_log("'lazy' version 1 is serving")
    assert [server.predict(name, [[0]]) for name in ("m", "lazy")] == [[[2]], [[5]]]
    wait_until(lambda: server.descriptors() <= before, "the sockets to close")


def test_without_descriptors_new_clients_wait(serve, tmp_path):
    install(tmp_path / "m", offset(1))
    server = serve(tmp_path)
    with no_descriptors(server):
        client = send(server, "m", ZERO)
        request = infer_request("m", "x", np.float32([[0]]))
        call = oip_stub(server).ModelInfer.future(request, timeout=PATIENCE_S, wait_for_ready=True)
        server.wait_for_log("cannot accept more connections: Too many open files")
    assert receive(client) == (200, {"predictions": [[1]]})
    assert call.result().raw_output_contents == [np.float32(1).tobytes()]


def small_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def answers(path, request):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE_S)
        if client.connect_ex(str(path)) != 0:
            return b""
        client.sendall(request)
        return client.recv(1000)


@pytest.mark.parametrize("log", ["/dev/full", "tern.log"])
def test_a_log_that_cannot_grow_stops_nothing(tmp_path, log):
    install(tmp_path / "m", offset(1))
    command = [*TERN, "serve", "m", "--http-socket=s", "--grpc-port=off", "--access-log"]
    request = rest_bytes("m/versions/2", [[0]])
    with (tmp_path / log).open("w") as file:
        process = subprocess.Popen(command, cwd=tmp_path, stderr=file, preexec_fn=small_files)
    try:
        wait_until(lambda: b" 404 " in answers(tmp_path / "s", request), "the server")
        install(tmp_path / "m", offset(2), 2)
        wait_until(lambda: b" 200 " in answers(tmp_path / "s", request), "the update")
    finally:
        process.terminate()
    assert process.wait(PATIENCE_S) == 0


def test_commands_report_a_file_that_cannot_grow(tmp_path):
    model = install(tmp_path / "m", offset(1)) / "model.onnx"
    np.save(tmp_path / "x.npy", np.zeros((100, 1), np.float32))
    for arguments in (
        ("run", model, "--input", tmp_path / "x.npy", "--output-dir", tmp_path),
        ("bench", model, "--runs=1", "--trace", tmp_path / "trace.json"),
    ):
        result = tern(*arguments, preexec_fn=small_files)
        assert result.returncode == 1, result.stderr
        assert "File too large" in result.stderr


# Each takes an update from version 1 to 2 part of the way, and returns what finishes it.


def half_copied(server, folder):
    model = models.table(2)
    (folder / "2").mkdir()
    (folder / "2" / "model.onnx").write_bytes(model[: len(model) // 2])
    return lambda: (folder / "2" / "model.onnx").write_bytes(model)


def weights_missing(server, folder):
    staged = install(folder / ".staged", b"", 2)
    model = onnx.load_from_string(models.table(2))
    onnx.save(model, staged / "model.onnx", save_as_external_data=True, location="weights")
    (folder / "2").mkdir()
    shutil.copy(staged / "model.onnx", folder / "2")
    return lambda: shutil.copy(staged / "weights", folder / "2")


def in_its_trial_run(server, folder):
    staged = install(folder / ".staged", models.busy(), 2)
    np.save(staged / "input_0.npy", np.float32(900_000))
    staged.rename(folder / "2")
    wait_until(lambda: server.versions("m").get(2) == ("LOADING", ""), "the load")


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def restart(serve, server, folder, *flags):
    """Kills the server, with a request running, and starts another on the same port and socket."""
    running = occupy(server)
    files = files_under(folder)
    server.process.kill()
    assert server.wait() == -signal.SIGKILL
    with pytest.raises(ConnectionError):
        receive(running)
    assert files_under(folder) == files
    return serve(folder, *flags, "--http-port", server.http_port, wait=False)


@pytest.fixture
def doomed(tmp_path):
    install(tmp_path / "models" / "m", models.table(1))
    install(tmp_path / "models" / "busy", models.busy())
    server = Server(tmp_path / "models", "--threads=2", "--grpc-socket", tmp_path / "grpc")
    yield server
    server.process.kill()


@pytest.mark.parametrize("begin_update", [half_copied, weights_missing])
def test_a_kill_while_files_arrive(serve, doomed, tmp_path, begin_update):
    finish = begin_update(doomed, tmp_path / "models" / "m")
    server = restart(serve, doomed, tmp_path / "models", "--grpc-socket", tmp_path / "grpc")
    assert server.predict("m", [[0]]) == [[1]]
    finish()
    server.wait_for_log("'m' version 2 is serving")
    assert server.predict("m", [[0]]) == [[2]]


def test_a_kill_during_a_load(serve, doomed, tmp_path):
    """The trial run is a long one, which the second server's max-run-ms cuts short."""
    in_its_trial_run(doomed, tmp_path / "models" / "m")
    flags = ("--grpc-socket", tmp_path / "grpc", "--max-run-ms", 1000)
    server = restart(serve, doomed, tmp_path / "models", *flags)
    assert server.predict("m", [[0]]) == [[1]]
    assert "max-run-ms" in server.versions("m")[2][1]


BUDGET = 16 << 20


@pytest.fixture(params=["rest", "grpc"])
def deserted(request, serve, tmp_path):
    """Yields a server, one of its ports and that port's requests. Afterwards nothing is left."""
    install(tmp_path / "m", offset(1))
    install(tmp_path / "busy", models.busy())
    install(tmp_path / "wide", models.spread(1_000_000))
    server = serve(tmp_path, "--threads", 1, "--max-inflight-bytes", BUDGET, "--batching=off")
    before = server.descriptors()
    if request.param == "rest":
        yield (
            server,
            server.http_port,
            lambda model, x, name="x", **more: rest_bytes(model, x, **more),
        )
    else:
        yield server, server.grpc_port, grpc_bytes
    assert server.predict("m", [[0]]) == [[1]]
    wait_until(lambda: server.descriptors() <= before, "the sockets to close")
    wait_until(lambda: server.metric("tern_handles_in_use") == 0, "the runs to end")
    wait_until(lambda: holds_nothing(server, BUDGET), "the memory to come back")


@pytest.mark.threads
def test_clients_that_leave_while_they_send(deserted):
    _, port, encode = deserted
    large = [[1]] * 10_000
    for whole in (encode("m", [[1]]), encode("m", large), encode("m", large, compress=True)):
        cuts = [*range(0, 200, 7), len(whole) // 2, len(whole) - 1, *[len(whole)] * 10]
        for index, cut in enumerate(cuts):
            leave(begin(port, whole[:cut]), abruptly=index % 2)


@pytest.mark.threads
def test_clients_that_leave_after_they_have_sent(deserted, tmp_path):
    server, port, encode = deserted
    endless = encode("busy", 900_000, name="rounds")
    for abruptly in (False, True):
        running = begin(port, endless)
        wait_until(lambda: server.metric("tern_handles_in_use") == 1, "the run")
        waiting = begin(port, endless)
        wait_until(lambda: server.metric("tern_queue_depth") == 1, "the queue")
        leave(waiting, abruptly)
        wait_until(lambda: server.metric("tern_queue_depth") == 0, "the queue to empty")
        leave(running, abruptly)
        wait_until(lambda: server.metric("tern_handles_in_use") == 0, "the run to stop")

        reading = begin(port, encode("wide", [[1]]))
        received = 0
        while received < 10_000:
            data = reading.recv(1000)
            assert data
            received += len(data)
        leave(reading, abruptly)
    assert server.metric("tern_requests_total", status="cancelled") == 4


@pytest.mark.threads
def test_clients_that_leave_while_their_model_loads(deserted, tmp_path):
    server, port, encode = deserted
    staged = install(tmp_path / ".slow", models.busy())
    np.save(staged / "input_0.npy", np.float32(900_000))
    (tmp_path / ".slow" / "model.json").write_text('{"load-on-demand": true, "max-run-ms": 500}')
    os.rename(tmp_path / ".slow", tmp_path / "slow")
    wait_until(lambda: server.versions("slow"), "the model to be found")
    clients = [begin(port, encode("slow", 1, name="rounds")) for _ in range(4)]
    wait_until(lambda: server.versions("slow")[1] != ("END", ""), "the load")
    for index, client in enumerate(clients):
        leave(client, abruptly=index % 2)
    server.wait_for_log("'slow'.*max-run-ms")
