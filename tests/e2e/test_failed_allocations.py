"""Fails each allocation of the real server in turn, through requests and through loads.

The piece of work must come out right or fail for lack of memory, the next one must work, and at
its exit the server must hold what it holds after the same work without failures.
"""

import gzip
import http.client
import io
import itertools
import json
import os
import random
import re
import signal
import socket
import subprocess
from functools import partial
from pathlib import Path

import h2.events
import numpy as np
import pytest
import soundfile
from e2e import jobs, models, sounds
from e2e.http2 import INFER, STREAM_INFER, Connection, frame
from e2e.load import holds_nothing
from e2e.photos import save
from e2e.server import CONNECTIONS_PER_GROUP, Server, is_sanitized, wait_until
from e2e.triton_files import configure, ensemble, step
from e2e.triton_files import tensor as entry
from e2e.zoo import infer_request, tensorflow_serving
from PIL import Image
from tritonclient.grpc import service_pb2

ASKED, FIRST, END, HELD = range(4)
BUDGET = 1 << 19
# A window of sound alone needs more.
BUDGETS = {"whisper": 1 << 23}
LABELS = ["cat", "dog", "bird"]
# One failure alone, and a run of them, which also hits the code that reports the first.
bursts = pytest.mark.parametrize(
    "burst", [pytest.param(1, marks=pytest.mark.sanitized), pytest.param(6, marks=pytest.mark.full)]
)


class RefusedError(Exception):
    """The server said that it lacks memory, or dropped the connection or the stream."""


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    library = tmp_path_factory.mktemp("shim") / "fail_allocations.so"
    source = Path(__file__).with_name("fail_allocations.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", source, "-o", library], check=True)
    return library


class FailingServer(Server):
    def __init__(self, shim, folder, *flags, budget=BUDGET):
        path = folder.with_suffix(".controls")
        self.controls = np.memmap(path, np.int64, "w+", shape=4)
        environment = {
            "LD_PRELOAD": str(shim),
            "FAIL_ALLOCATIONS": str(path),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        flags = ("--threads", 1, "--max-inflight-bytes", budget, *flags)
        super().__init__(folder, *flags, env=environment)

    def attempt(self, work, position, burst):
        """Does `work` with its allocations failing from that position. Returns whether any did."""
        first = self.controls[ASKED] + position
        self.controls[FIRST] = first
        self.controls[END] = first + burst
        try:
            work(self)
        except RefusedError:
            assert self.controls[ASKED] > first, "refused without a failure"
        finally:
            self.controls[END] = 0
        return self.controls[ASKED] > first


@pytest.fixture
def sweep(shim, tmp_path, burst):
    """`prepare` fills the repository. `work` meets the failures, and `then` follows it."""

    def run(prepare, work, *flags, then=None, budget=BUDGET):
        held = []
        for name, positions in [("calm", [1 << 40]), ("failing", itertools.count())]:
            prepare(tmp_path / name)
            with FailingServer(shim, tmp_path / name, *flags, budget=budget) as server:
                server.folder = tmp_path / name
                descriptors = server.descriptors()
                for position in positions:
                    failed = server.attempt(work, position, burst)
                    (then or work)(server)
                    if not failed:
                        break
                assert position > 3
                wait_until(partial(holds_nothing, server, budget), "the memory to come back")
                wait_until(lambda s=server, n=descriptors: s.descriptors() <= n, "descriptors")
            held.append(server.controls[HELD])
        print(f"{position} allocations")
        # AddressSanitizer allocates behind the shim's back, and looks for leaks itself.
        assert is_sanitized() or held[0] == held[1]

    return run


def rest(server, method, path, body=None, headers=None):
    try:
        status, _, reply = server.request(method, path, body, headers)
    except (ConnectionError, http.client.HTTPException) as error:
        raise RefusedError from error
    has_broken_off = b'data: {"error"' in reply
    if (status == 503 or has_broken_off) and b"memory" in reply.lower():
        raise RefusedError(reply)
    assert status == 200, reply
    return reply


def call(server, path, message, compress=False):
    data = message.SerializeToString()
    data = frame(gzip.compress(data), 1) if compress else frame(data)
    try:
        connection = Connection(server)
        with connection.socket:
            stream = connection.open(path, {"grpc-encoding": "gzip"} if compress else {})
            connection.send(stream, data)
            end = connection.wait_for((h2.events.StreamEnded, h2.events.StreamReset), stream)
    except ConnectionError as error:
        raise RefusedError from error
    if isinstance(end, h2.events.StreamReset):
        raise RefusedError(end)
    result = connection.result(stream)
    words = result.get("grpc-message", "no memory for a message")
    if result["grpc-status"] in ("8", "14") and "memory" in words.lower():
        raise RefusedError(result)
    assert result["grpc-status"] == "0", result
    return result["data"][5:]


def served_models(folder):
    models.install(folder / "plus", models.offset(1))
    models.install(folder / "photo", models.identity(shape=(1, 2, 2, 3)))
    models.install(folder / "busy", models.busy(2, 1))


def predict(server, model, inputs):
    reply = rest(server, "POST", f"/v1/models/{model}:predict", {"inputs": inputs})
    return json.loads(reply)["outputs"]


def rest_with_new_plans(server):
    assert predict(server, "plus", [[1]]) == [[2]]
    assert predict(server, "plus", [[1], [2]]) == [[2], [3]]


def rest_with_a_loop(server):
    assert predict(server, "busy", 2) == 2


def rest_compressed_and_split(server):
    tensor = {"name": "x", "datatype": "FP32", "shape": [512, 1], "data": list(range(512))}
    body = gzip.compress(json.dumps({"inputs": [tensor]}).encode().ljust(40_000))
    reply = rest(server, "POST", "/v2/models/plus/infer", body, {"Content-Encoding": "gzip"})
    assert json.loads(reply)["outputs"][0]["data"] == list(range(1, 513))


def rest_with_photos(server):
    for kind in ("PNG", "JPEG"):
        photo = save(Image.new("RGB", (16, 16), (128, 128, 128)), kind)
        reply = rest(server, "POST", "/v1/models/photo:predict", photo)
        np.testing.assert_allclose(
            json.loads(reply)["predictions"], np.full((1, 2, 2, 3), 128), 1e-5
        )


def rest_pages(server):
    assert json.loads(rest(server, "GET", "/v2/models/plus"))["inputs"][0]["name"] == "x"
    assert b"serving_default" in rest(server, "GET", "/v1/models/plus/metadata")
    assert b"AVAILABLE" in rest(server, "GET", "/v1/models/plus")
    assert len(json.loads(rest(server, "POST", "/v2/repository/index"))) == 3
    page = rest(server, "GET", "/metrics").decode().partition("# HELP process_")[0]
    # Unused memory is given back meanwhile.
    page = re.sub(r"(?m)^(tern_\w*(?:memory|handles|plans)\S*) \d+$", r"\1", page)
    assert page == vars(server).setdefault("first_page", page)


X = np.arange(512, dtype=np.float32).reshape(-1, 1)


def grpc_unary(server, compress=False):
    reply = call(server, INFER, infer_request("plus", "x", X), compress)
    assert service_pb2.ModelInferResponse.FromString(reply).raw_output_contents == [
        (X + 1).tobytes()
    ]


def grpc_compressed(server):
    grpc_unary(server, compress=True)


def grpc_predict(server):
    messages = tensorflow_serving("predict_pb2")
    shape = {"dim": [{"size": len(X)}, {"size": 1}]}
    tensor = {"dtype": "DT_FLOAT", "tensor_shape": shape, "float_val": X.ravel()}
    request = messages.PredictRequest(model_spec={"name": "plus"}, inputs={"x": tensor})
    reply = call(server, "/tensorflow.serving.PredictionService/Predict", request)
    assert list(messages.PredictResponse.FromString(reply).outputs["y"].float_val) == list(
        X.ravel() + 1
    )


def grpc_stream(server):
    reply = call(server, STREAM_INFER, infer_request("plus", "x", X))
    response = service_pb2.ModelStreamInferResponse.FromString(reply)
    if "memory" in response.error_message:
        raise RefusedError(response)
    assert response.infer_response.raw_output_contents == [(X + 1).tobytes()]


@bursts
@pytest.mark.parametrize(
    "work",
    [
        rest_with_new_plans,
        rest_with_a_loop,
        rest_compressed_and_split,
        rest_with_photos,
        rest_pages,
        grpc_unary,
        grpc_compressed,
        grpc_predict,
        grpc_stream,
    ],
)
def test_requests(sweep, work):
    sweep(served_models, work, "--max-plans", 1, "--image", "0..255")


@pytest.mark.network
def test_a_connection_that_needs_a_new_group(shim, tmp_path):
    def work(server):
        rest(server, "GET", "/v2")

    held = []
    for name, positions in [("calm", [1 << 40]), ("failing", itertools.count())]:
        with FailingServer(shim, jobs.write(tmp_path / name, "sum")) as server:
            crowd = [server.connect() for _ in range(CONNECTIONS_PER_GROUP)]
            for client in crowd:
                client.request("GET", "/v2")
                assert client.getresponse().read()
            descriptors = server.descriptors()
            for position in positions:
                failed = server.attempt(work, position, 1)
                work(server)
                wait_until(lambda s=server, n=descriptors: s.descriptors() == n, "the group to go")
                if not failed:
                    break
            for client in crowd:
                client.close()
        held.append(server.controls[HELD])
    assert position > 3
    assert held[0] == held[1]


def stateful_pipeline(folder):
    models.install(folder / "m", models.sum_and_difference())
    entries = entry("input", "a", [1, 2], "reshape { shape: [2] }") + entry("output", "sum", [2])
    state = 'sequence_batching { state { input_name: "b" output_name: "sum" } }'
    configure(folder / "m", f"max_batch_size: 2 {entries} {state}")
    tensors = entry("input", "x", [1, 2]) + entry("output", "y", [2])
    configure(folder / "m", '{"sequence-idle-ms": 600000}', "model.json")
    configure(folder / "p", ensemble(tensors, step("m", {"a": "x"}, {"sum": "y"})))


@bursts
def test_a_sequence_through_a_pipeline(sweep):
    def work(server):
        inputs = [{"name": "x", "datatype": "FP32", "shape": [1, 1, 2], "data": [1, 2]}]
        for flag, total in (("sequence_start", [1, 2]), ("sequence_end", [2, 4])):
            body = {"parameters": {"sequence_id": "id", flag: True}, "inputs": inputs}
            reply = rest(server, "POST", "/v2/models/p/infer", body)
            assert json.loads(reply)["outputs"][0]["data"] == total
        rest(server, "GET", "/v2/models/p/config")

    sweep(stateful_pipeline, work)


def do_job(job, server):
    job(partial(rest, server, "POST"), random.Random(0))


def mark_full(job, is_dear):
    return pytest.param(job, marks=pytest.mark.full if is_dear else [])


@bursts
@pytest.mark.parametrize("job", [mark_full(job, job is jobs.transcription) for job in jobs.JOBS])
def test_jobs(sweep, job):
    model = jobs.JOBS[job]
    sweep(
        lambda folder: jobs.write(folder, model),
        partial(do_job, job),
        budget=BUDGETS.get(model, BUDGET),
    )


def test_a_codec_without_memory_does_not_blame_the_file(shim, tmp_path):
    """No count of blocks here, since libsndfile loses some when its codec cannot start."""
    work = partial(do_job, partial(jobs.sound, kind="FLAC"))
    with FailingServer(shim, jobs.write(tmp_path / "models", "listener")) as server:
        for position in itertools.count():
            work(server)
            if not server.attempt(work, position, 1):
                break


def with_checksum(page):
    total = 0
    for byte in page[:22] + bytes(4) + page[26:]:
        total ^= byte << 24
        for _ in range(8):
            total = total << 1 ^ (0x104C11DB7 if total >> 31 else 0)
    return page[:22] + total.to_bytes(4, "little") + page[26:]


def damaged_ogg_files(subtype):
    file = io.BytesIO()
    soundfile.write(file, sounds.beeps(0.2), sounds.RATE, subtype, format="OGG")
    pages = [b"OggS" + rest for rest in file.getvalue().split(b"OggS")[1:]]
    yield pages[0]
    # Each hides the first page from a check that reads the file otherwise than libsndfile does.
    yield b"OggS" + bytes(23) + pages[0]
    yield b"OggS\0\0\0\0WAVE" + bytes(15) + pages[0]
    yield b"ID3\3\0\0\0\0\0\x84" + bytes(4) + pages[0] + bytes(200)
    yield b"ID3\3" + bytes(8) + pages[0] + bytes(200)
    for index in (0, 1):
        page, before, after = pages[index], b"".join(pages[:index]), b"".join(pages[index + 1 :])
        yield before + page[:-1] + bytes([page[-1] ^ 1]) + after
        for at in [*range(4, min(len(page), 60)), len(page) // 2]:
            changed = page[:at] + bytes([page[at] ^ (7 if at == 5 else 0x81)]) + page[at + 1 :]
            yield before + with_checksum(changed) + after


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_damaged_ogg_headers_leave_no_memory_behind(shim, tmp_path, subtype):
    files = list(damaged_ogg_files(subtype))
    held = []
    for rounds in (1, 2):
        with FailingServer(shim, jobs.write(tmp_path / str(rounds), "listener")) as server:
            statuses = {server.post("/v1/models/listener:predict", f)[0] for f in files * rounds}
        assert 400 in statuses
        assert statuses <= {200, 400, 413}
        held.append(server.controls[HELD])
    assert held[0] == held[1]


@pytest.mark.sanitized
def test_the_first_request_of_its_kind(shim, tmp_path):
    """libuv would start threads for it, and grow its table for so high a descriptor."""
    served_models(tmp_path / "models")
    with FailingServer(shim, tmp_path / "models") as server:
        others = [socket.create_connection(("127.0.0.1", server.http_port)) for _ in range(300)]
        wait_until(lambda: server.descriptors() > len(others))
        # An allocation that is made only once moves the later ones forward, so each comes twice.
        for count in itertools.count():
            if not server.attempt(grpc_compressed, count // 2, 1):
                break
        grpc_compressed(server)
        for other in others:
            other.close()


def full_model(folder, value=1, version=1):
    """With every kind of file that a load reads."""
    staged = models.install(folder / ".staged", models.offset(value, ("n", 3)), version)
    np.save(staged / "input_0.npy", np.zeros((1, 3), np.float32))
    np.save(staged / "output_0.npy", np.full((1, 3), value, np.float32))
    if not (folder / "m").exists():
        (folder / "m").mkdir()
        (folder / "m" / "labels.txt").write_text("\n".join(LABELS))
        (folder / "m" / "config.pbtxt").write_text('name: "m"\nmax_batch_size: 8\n')
        settings = {"max-queue": 7, "image": {"resize": "letterbox"}, "backends": ["cpu", "ref"]}
        settings |= {"answer-tolerance": 0.0012345678901234567, "model-file": "model.onnx"}
        (folder / "m" / "model.json").write_text(json.dumps(settings))
    staged.rename(folder / "m" / str(version))


def best_class(server):
    reply = rest(server, "POST", "/v1/models/m:predict?top=1", {"instances": [[0, 0, 1]]})
    ((best,),) = json.loads(reply)["predictions"]
    assert best["label"] == "bird"
    return best["score"] - 1


def load_by_rest(server):
    rest(server, "POST", "/v2/repository/models/m/load")


def load_by_grpc(server):
    request = service_pb2.RepositoryModelLoadRequest(model_name="m")
    call(server, "/inference.GRPCInferenceService/RepositoryModelLoad", request)


@bursts
@pytest.mark.parametrize("load", [load_by_rest, pytest.param(load_by_grpc, marks=pytest.mark.full)])
def test_model_control(sweep, load):
    def then(server):
        load(server)
        assert best_class(server) == 1
        assert server.metric("tern_queue_capacity") == 7
        rest(server, "POST", "/v2/repository/models/m/unload")

    sweep(full_model, load, "--model-control", "--load=", then=then)


@pytest.mark.parametrize("burst", [1])
@pytest.mark.parametrize(
    "job",
    [
        mark_full(job, job not in (jobs.boxes, jobs.pipeline))
        for job in {model: job for job, model in jobs.JOBS.items()}.values()
    ],
)
def test_a_model_that_loads_does_its_job(sweep, job):
    """A load that met a failure must not go live as less of a model."""
    model = jobs.JOBS[job]
    route = f"/v2/repository/models/{model}"

    def load(server):
        rest(server, "POST", f"{route}/load")

    def then(server):
        load(server)
        do_job(job, server)
        rest(server, "POST", f"{route}/unload")

    flags = ("--model-control", "--load=")
    budget = BUDGETS.get(model, BUDGET)
    sweep(lambda folder: jobs.write(folder, model), load, *flags, then=then, budget=budget)


@bursts
def test_loading_on_demand(sweep):
    def ask(server):
        assert predict(server, "plus", [[1]]) == [[2]]

    def then(server):
        wait_until(lambda: server.post("/v1/models/plus:predict", {"inputs": [[1]]})[0] == 200)
        wait_until(lambda: server.versions("plus")[1][0] == "END", "the model to sleep")

    sweep(served_models, ask, "--load-on-demand", "--idle-unload-ms=1", then=then)


@pytest.mark.full
@pytest.mark.parametrize("burst", [1])
def test_an_update_goes_live_by_itself(sweep):
    """A run of failures would only make the pauses between its attempts long."""

    def update(server):
        server.version = getattr(server, "version", 1) + 1
        full_model(server.folder, server.version, server.version)
        reload(server)

    def reload(server):
        outcomes = f"version {server.version} is serving|memory; the running settings stay"
        start = len(server.log)
        server.signal(signal.SIGHUP)
        wait_until(lambda: re.search(outcomes, server.log[start:]), "the update")

    def then(server):
        if f"version {server.version} is serving" not in server.log:
            reload(server)
        assert best_class(server) == server.version
        old = server.folder / "m" / str(server.version - 1)
        old.rename(server.folder / ".staged" / f"old{old.name}")

    sweep(full_model, update, "--watch=off", then=then)
