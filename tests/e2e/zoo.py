"""One server with many small models, which the protocol tests share, and ways to talk to it."""

import importlib
import sys

import grpc
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from e2e import models
from e2e.server import PATIENCE_S, Server
from onnx import helper
from support import CACHE
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import np_to_triton_dtype

TOOLS = CACHE / "tools"
MISSING = "is absent; tests/e2e/install_clients.sh installs it"
DTYPES = [
    *("float32", "float16", "float64", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]


def unary(operator):
    kind = (models.FLOAT, ("n",))
    return models.build([helper.make_node(operator, ["x"], ["y"])], {"x": kind}, {"y": kind})


def total():
    """Its output has no first dimension."""
    node = helper.make_node("ReduceSum", ["x"], ["y"], keepdims=0)
    return models.build([node], {"x": (models.FLOAT, ("n",))}, {"y": (models.FLOAT, ())})


@pytest.fixture(scope="session")
def zoo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    for dtype in DTYPES:
        models.install(folder / dtype, models.identity(dtype, ("n", "m")))
    for name, model in {
        "pair": models.sum_and_difference(),
        "scores": models.identity(),
        "single": models.identity(shape=(1, 3)),
        "negate": unary("Neg"),
        "log": unary("Log"),
        "total": total(),
        "lookup": models.lookup(),
        "busy": models.busy(),
    }.items():
        models.install(folder / name, model)
    (folder / "scores" / "labels.txt").write_text("cat\ndog\nbird\n")
    (folder / "negate" / "model.json").write_text('{"batching":"off"}')
    for version in (1, 2):
        models.install(folder / "offset", models.offset(version), version)
    (folder / "offset" / "model.json").write_text('{"versions":"all","version-labels":"old=1"}')
    return folder


@pytest.fixture(scope="session")
def zoo(zoo_folder):
    with Server(zoo_folder, "--threads", 2, "--shared-memory") as server:
        yield server


def extremes(dtype):
    """A 2 x 3 array with the type's most awkward values."""
    if dtype == "bool":
        return np.array([[True, False, True], [False, False, True]])
    if dtype.startswith("float"):
        info = np.finfo(dtype)
        return np.array(
            [[info.min, info.max, info.smallest_subnormal], [-0.0, 1 / 3, np.inf]], dtype
        )
    info = np.iinfo(dtype)
    return np.array([[info.min, info.max, info.max - 1], [0, 1, 100]], dtype)


def assert_same_bits(found, wanted):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert found.tobytes() == wanted.tobytes()


class Triton:
    """tritonclient over "http" or "grpc"."""

    def __init__(self, server, protocol, **options):
        self.is_grpc = protocol == "grpc"
        self.module = tritonclient.grpc if self.is_grpc else tritonclient.http
        address = server.grpc_address if self.is_grpc else server.http_address
        self.client = self.module.InferenceServerClient(address, **options)

    def input(self, name, array):
        tensor = self.module.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        return tensor.set_data_from_numpy(array)

    def infer(self, model, arrays, **options):
        return self.client.infer(model, [self.input(*item) for item in arrays.items()], **options)

    def json(self, method, *args):
        return getattr(self.client, method)(*args, **({"as_json": True} if self.is_grpc else {}))


@pytest.fixture(params=["http", "grpc"])
def triton(request, zoo):
    wrapper = Triton(zoo, request.param)
    yield wrapper
    wrapper.client.close()


def channel(server):
    return grpc.insecure_channel(server.grpc_address, [("grpc.max_receive_message_length", -1)])


def oip_stub(server):
    return service_pb2_grpc.GRPCInferenceServiceStub(channel(server))


def infer_request(model, name, array, **fields):
    request = service_pb2.ModelInferRequest(model_name=model, **fields)
    request.inputs.add(name=name, datatype=np_to_triton_dtype(array.dtype), shape=array.shape)
    request.raw_input_contents.append(array.tobytes())
    return request


def busy_request(rounds, **fields):
    return infer_request("busy", "rounds", np.array(rounds, np.float32), **fields)


def grpc_failure(method, request, **options):
    """The code's name and the message of a call that has to fail."""
    with pytest.raises(grpc.RpcError) as caught:
        method(request, **{"timeout": PATIENCE_S, **options})
    return caught.value.code().name, caught.value.details()


def tensorflow_serving(module):
    """A module of TensorFlow Serving's own stubs."""
    if not (TOOLS / "python" / "tensorflow_serving").is_dir():
        pytest.skip(f"tensorflow-serving-api {MISSING}", allow_module_level=True)
    if str(TOOLS / "python") not in sys.path:
        sys.path.append(str(TOOLS / "python"))
    return importlib.import_module(f"tensorflow_serving.apis.{module}")
