"""Writes a fuzz target's first inputs: python -m fuzz.seeds TARGET FOLDER"""

import gzip
import io
import struct
import sys
from pathlib import Path

import numpy as np
from conformance.onnx_cases import cases_of
from conformance.tflite.case import CASES
from conformance.tflite.test_operators import generate
from e2e.http2 import CHECK, INFER, STREAM_INFER, frame

LARGEST_BYTES = 8192


def model():
    for case in CASES:
        yield f"{case.name}.tflite", bytes(generate(case, 0).serialise())
    for folder in cases_of("current"):
        if "expanded" not in folder.name:
            yield f"{folder.name}.onnx", (folder / "model.onnx").read_bytes()


def npy():
    for dtype in ("<f4", ">i8", "?", "<c8", "V2"):
        for order in "CF":
            file = io.BytesIO()
            np.save(file, np.zeros((2, 3), dtype, order))
            yield f"{np.dtype(dtype).name}-{order}.npy", file.getvalue()


def field(number, *parts):
    """A protobuf field of under 128 bytes."""
    data = b"".join(parts)
    return bytes([number << 3 | 2, len(data)]) + data


def http2_frame(kind, flags, stream, data=b""):
    return len(data).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + data


def conversation(path, body, extra=None):
    """Two calls, of which the second is reset. Headers are plain literals, which mutate well."""
    headers = {":method": "POST", ":scheme": "http", ":authority": "t", ":path": path}
    headers |= {"content-type": "application/grpc", **(extra or {})}
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in headers.items()).encode()
    calls = [
        http2_frame(1, 4, stream, block) + http2_frame(0, 1, stream, body) for stream in (1, 3)
    ]
    return http2_frame(4, 0, 0) + b"".join(calls) + http2_frame(3, 0, 3, bytes(4))


def grpc():
    numbers = np.float32([1, 2]).tobytes()
    name = field(1, b"m")
    x = field(1, b"x") + field(2, b"FP32") + field(3, b"\1\2")
    raw = name + field(5, x) + field(7, numbers)
    top = field(2, field(1, b"classification"), field(2, b"\x10\1"))
    typed = name + field(5, x, field(5, field(6, numbers))) + field(6, field(1, b"y"), top)
    shape = field(2, field(2, b"\x08\1"), field(2, b"\x08\2"))
    predict = field(1, name) + field(
        2, field(1, b"x"), field(2, b"\x08\1", shape, field(5, numbers))
    )
    listing = field(1, field(1, field(1, name, field(2, b"/m"))))
    serving = "/tensorflow.serving."
    calls = {
        INFER: typed,
        CHECK: b"",
        "/grpc.health.v1.Health/Watch": b"",
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo": field(
            4, b"inference.GRPCInferenceService"
        ),
        f"{serving}PredictionService/Predict": predict,
        f"{serving}PredictionService/GetModelMetadata": field(1, name) + field(2, b"signature_def"),
        f"{serving}ModelService/GetModelStatus": field(1, name),
        f"{serving}ModelService/HandleReloadConfigRequest": listing,
    }
    for method in ("ModelMetadata", "ModelConfig", "ModelStatistics", "RepositoryModelLoad"):
        calls[f"/inference.GRPCInferenceService/{method}"] = name
    for path, message in calls.items():
        yield path.split("/")[-1], conversation(path, frame(message))
    yield "stream", conversation(STREAM_INFER, frame(raw) * 3, {"grpc-timeout": "5S"})
    packed = frame(gzip.compress(raw, mtime=0), 1)
    yield "gzip", conversation(INFER, packed, {"grpc-encoding": "gzip"})


def main(target, folder):
    """The targets that read text start from their kept inputs alone."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, data in {"model": model, "npy": npy, "grpc": grpc}.get(target, list)():
        if len(data) <= LARGEST_BYTES:
            (Path(folder) / name).write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
