"""Seeded damage to model files."""

import random

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tflite

# Smaller constants are shapes, axes and pads, and count as structure.
WEIGHT_BYTES = 64
WORDS = [0, 1, 2, 3, 5, 8, 64, 255, 1000, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]
# The tags of ONNX's dimensions, types and integer attributes.
INTEGER_TAGS = [0x08, 0x10, 0x18, 0x38, 0x40]


def is_tflite(data):
    return data[4:8] == b"TFL3"


def onnx_weights(graph):
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        yield tensor.raw_data or np.float32(tensor.float_data).tobytes()
    for attribute in attributes:
        if attribute.HasField("g"):
            yield from onnx_weights(attribute.g)


def tflite_weights(data):
    model = tflite.Model.GetRootAs(data)
    buffers = [model.Buffers(index) for index in range(model.BuffersLength())]
    return [buffer.DataAsNumpy().tobytes() for buffer in buffers if buffer.DataLength()]


def structure_of(data):
    """For each byte, whether it lies outside the weights."""
    weights = (
        tflite_weights(data) if is_tflite(data) else onnx_weights(onnx.load_from_string(data).graph)
    )
    mask = np.ones(len(data), bool)
    for weight in weights:
        if len(weight) > WEIGHT_BYTES and (start := data.find(weight)) >= 0:
            mask[start : start + len(weight)] = False
    return mask


def numbers_of(data, structure):
    """The offsets in the structure that look like small integers: sizes, strides and indices."""
    if is_tflite(data):
        words = np.frombuffer(data, "<u4", len(data) // 4)
        offsets = 4 * np.flatnonzero((words > 0) & (words < 1024))
    else:
        array = np.frombuffer(data, np.uint8)
        offsets = 1 + np.flatnonzero(np.isin(array[:-1], INTEGER_TAGS) & (array[1:] < 0x80))
    return offsets[structure[offsets]]


def other_number(data, offset, rng):
    if is_tflite(data):
        old = int.from_bytes(data[offset : offset + 4], "little")
        return rng.choice([old - 1, old + 1, old * 2, rng.choice(WORDS)]).to_bytes(4, "little")
    return bytes([rng.choice([0, 1, 2, 3, 7, 127, (data[offset] + 1) % 128])])


def damaged(data, cuts, changes):
    """Copies of a model, each with words that say how to make it again."""
    rng = random.Random(len(data))
    for _ in range(cuts):
        length = rng.randrange(len(data))
        yield f"cut to {length} bytes", data[:length]

    mask = structure_of(data)
    structure = np.flatnonzero(mask)
    numbers = numbers_of(data, mask)
    for index in range(changes):
        if index % 4 < 2:
            offset = int(rng.choice(numbers))
            piece = other_number(data, offset, rng)
        else:
            offset = int(rng.choice(structure if index % 4 == 2 else range(len(data))))
            piece = bytes([data[offset] ^ rng.randrange(1, 256)])
        yield f"{piece.hex()} at {offset}", data[:offset] + piece + data[offset + len(piece) :]
