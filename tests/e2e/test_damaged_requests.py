"""Valid requests with seeded damage: each gets a well-formed answer, and the server goes on."""

import json
import os
import random

import numpy as np
import pytest
from e2e.http2 import INFER, STREAM_INFER, Connection, frame
from e2e.zoo import infer_request, tensorflow_serving

pytestmark = pytest.mark.sanitized
ROUNDS = int(os.environ.get("TERN_DAMAGE_ROUNDS", 150))
PIECES = [
    b"[",
    b"]",
    b"{",
    b"}",
    b'"',
    b"\\",
    b",",
    b"-",
    b"e9",
    b"9" * 20,
    b"\0",
    b"\xff" * 9 + b"\1",
]


def damaged(data):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        copy = bytearray(data)
        for _ in range(rng.choice([1, 1, 2, 3])):
            at, other = rng.randrange(len(data)), rng.randrange(len(data))
            piece = rng.choice(
                [rng.choice(PIECES), rng.randbytes(1), data[other : other + 30], b""]
            )
            copy[at : at + rng.choice([0, 1, len(piece), len(piece)])] = piece
        yield bytes(copy)


A = {"name": "a", "shape": [1, 2], "datatype": "FP32", "data": [[1.5, 2e-3]]}
B = {"data": [1, 2], "datatype": "FP32", "shape": [1, 2], "name": "b"}
SUM = {"name": "sum", "parameters": {"classification": 1}}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "/v1/models/pair:predict",
            {"instances": [{"a": [1, 2.5], "b": [3, 4]}] * 2, "\u00e9": ""},
        ),
        ("/v1/models/int8:predict", {"signature_name": "", "inputs": [[1, -2], [3.0, 4]]}),
        (
            "/v2/models/pair/infer",
            {"inputs": [A, B], "outputs": [SUM], "parameters": {"priority": 2}},
        ),
    ],
    ids=["rows", "columns", "infer"],
)
def test_rest(zoo, path, body):
    connection = zoo.connect()
    statuses = set()
    for data in damaged(json.dumps(body).encode()):
        connection.request("POST", path, data)
        response = connection.getresponse()
        assert ("error" in json.load(response)) == (response.status != 200)
        statuses.add(response.status)
    assert {200, 400} <= statuses <= {200, 400, 413}


def assert_grpc_survives(server, path, message):
    connection = Connection(server)
    connection.h2.increment_flow_control_window(1 << 30)
    codes = set()
    for data in damaged(message.SerializeToString()):
        codes.add(connection.call(path, frame(data))["grpc-status"])
        connection.events.clear()
    assert "0" in codes
    assert codes <= {"0", "3", "5", "8", "9", "13"}


@pytest.mark.parametrize("path", [INFER, STREAM_INFER])
def test_model_infer(zoo, path):
    message = infer_request("int8", "x", np.int8([[1, 2, 3]]), id="some id")
    message.outputs.add(name="y").parameters["classification"].int64_param = 2
    message.parameters["priority"].uint64_param = 1
    assert_grpc_survives(zoo, path, message)


def test_predict(zoo):
    shape = {"dim": [{"size": 2}, {"size": 3}]}
    message = tensorflow_serving("predict_pb2").PredictRequest(
        model_spec={"name": "int8", "version": {"value": 1}},
        inputs={"x": {"dtype": "DT_INT8", "tensor_shape": shape, "int_val": [1, -2, 3]}},
        output_filter=["y"],
    )
    assert_grpc_survives(zoo, "/tensorflow.serving.PredictionService/Predict", message)
