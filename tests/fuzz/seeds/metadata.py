import io
import zipfile
from array import array

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers


def metadata():
    """An input with a normalisation and an output with a file of labels, built by slot number."""
    builder = flatbuffers.Builder()

    def table(children, kind_slot=None, kind=0):
        builder.StartObject(8)
        for slot, child in children.items():
            builder.PrependUOffsetTRelativeSlot(slot, child, 0)
        if kind:
            builder.PrependUint8Slot(kind_slot, kind, 0)
        return builder.EndObject()

    def only(item):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    mean, std = (builder.CreateNumpyVector(np.float32(x)) for x in ([1, 2, 3], [127.5]))
    step = table({1: table({0: mean, 1: std})}, kind_slot=0, kind=1)
    file = table({0: builder.CreateString("labels.txt")}, kind_slot=2, kind=2)
    subgraph = table({2: only(table({4: only(step)})), 3: only(table({6: only(file)}))})
    builder.Finish(table({3: only(subgraph)}), b"M001")
    return bytes(builder.Output())


def with_labels(data):
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        for name in ("other.txt", "labels.txt"):
            archive.writestr(zipfile.ZipInfo(name), "cat\ndog\n")
    return file.getvalue()


def seeds():
    yield "labels", with_labels(metadata())
    maps = [
        {"a": -3, "b": True, "c": [1, 2, 3], "padding": "SAME"},
        {"a": 0.5, "b": 70000, "c": array("I", [1, 70000])},
        {"a": 0.1, "b": None, "c": array("q", [-1, 2**40])},
    ]
    for index, options in enumerate(maps):
        yield f"flexbuffer-{index}", bytes(flexbuffers.Dumps(options))
