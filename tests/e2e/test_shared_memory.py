"""Triton's system shared memory."""

import mmap
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from e2e.zoo import Triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, shared_memory

pytestmark = pytest.mark.sanitized
BYTES = 1 << 20
VALUES = np.arange(50_000, dtype=np.float32)


class Region:
    def __init__(self):
        self.name = f"tern-test-{uuid.uuid4().hex}"
        self.path = Path("/dev/shm") / self.name
        self.path.write_bytes(bytes(BYTES))
        with self.path.open("r+b") as file:
            self.memory = mmap.mmap(file.fileno(), BYTES)

    def register(self, triton, size=BYTES, offset=0):
        triton.client.register_system_shared_memory(self.name, f"/{self.name}", size, offset)

    def write(self, array, offset=0):
        self.memory[offset : offset + array.nbytes] = array.tobytes()

    def read(self, like, offset):
        return np.frombuffer(self.memory[offset : offset + like.nbytes], like.dtype)

    def infer(self, triton, model, like, source=0, target=BYTES // 2, room=None, name="x"):
        x = triton.module.InferInput(name, list(like.shape), np_to_triton_dtype(like.dtype))
        x.set_shared_memory(self.name, like.nbytes, source)
        y = triton.module.InferRequestedOutput("y")
        y.set_shared_memory(self.name, like.nbytes if room is None else room, target)
        return triton.client.infer(model, [x], outputs=[y])


@pytest.fixture
def region(triton):
    made = Region()
    yield made
    triton.client.unregister_system_shared_memory()
    made.path.unlink()


def test_tritonclients_own_helpers(triton):
    name = f"tern-test-{uuid.uuid4().hex}"
    handle = shared_memory.create_shared_memory_region(name, f"/{name}", VALUES.nbytes)
    try:
        shared_memory.set_shared_memory_region(handle, [VALUES])
        triton.client.register_system_shared_memory(name, f"/{name}", VALUES.nbytes)
        status = triton.json("get_system_shared_memory_status", name)
        entry = status["regions"][name] if triton.is_grpc else status[0]
        assert (entry["key"], int(entry["byte_size"])) == (f"/{name}", VALUES.nbytes)
        x = triton.module.InferInput("x", list(VALUES.shape), "FP32")
        x.set_shared_memory(name, VALUES.nbytes)
        np.testing.assert_array_equal(triton.client.infer("negate", [x]).as_numpy("y"), -VALUES)
        triton.client.unregister_system_shared_memory(name)
        assert not triton.json("get_system_shared_memory_status")
    finally:
        shared_memory.destroy_shared_memory_region(handle)


def test_aligned_floats_are_not_copied(zoo, triton, region):
    region.register(triton)
    for shift, copies in [(0, 0), (1, 2)]:
        before = zoo.metric("tern_tensor_copies_total", model="negate")
        region.write(VALUES, shift)
        region.infer(triton, "negate", VALUES, shift, BYTES // 2 + shift)
        np.testing.assert_array_equal(region.read(VALUES, BYTES // 2 + shift), -VALUES)
        assert zoo.metric("tern_tensor_copies_total", model="negate") - before == copies


def test_a_region_at_an_offset_and_an_output_over_its_input(triton, region):
    region.register(triton, BYTES - 5000, 5000)
    region.write(VALUES, 5000)
    region.infer(triton, "negate", VALUES, target=400)
    np.testing.assert_array_equal(region.read(VALUES, 5400), -VALUES)


def test_integers_go_through_private_copies(triton, region):
    region.register(triton)
    numbers = np.arange(100_000, dtype=np.int32)[None]
    region.write(numbers)
    region.infer(triton, "int32", numbers)
    np.testing.assert_array_equal(region.read(numbers, BYTES // 2), numbers[0])
    with pytest.raises(InferenceServerException, match="needs 400000 bytes"):
        region.infer(triton, "int32", numbers, room=8)


def test_ranges_outside_are_refused(triton, region):
    for size, offset in [(BYTES + 1, 0), (1, BYTES), (0, 0), (2**63 - 1, 2**63 - 1)]:
        with pytest.raises(InferenceServerException, match="no range of its"):
            region.register(triton, size, offset)
    with pytest.raises(InferenceServerException, match="is registered"):
        region.infer(triton, "negate", VALUES)
    region.register(triton)
    with pytest.raises(InferenceServerException, match="already registered"):
        region.register(triton)
    last = BYTES - VALUES.nbytes
    region.infer(triton, "negate", VALUES, target=last)
    for place in ({"source": last + 1}, {"target": last + 1}, {"source": 2**63 - 1}):
        with pytest.raises(InferenceServerException, match="lie outside"):
            region.infer(triton, "negate", VALUES, **place)
    with pytest.raises(InferenceServerException, match="needs 200000 bytes"):
        region.infer(triton, "negate", VALUES, room=VALUES.nbytes - 1)


@pytest.mark.parametrize(("model", "like"), [("negate", VALUES), ("int32", np.int32([VALUES]))])
@pytest.mark.parametrize("size", [0, BYTES // 2])
def test_a_region_that_shrinks_fails_only_its_requests(triton, region, model, like, size):
    region.register(triton)
    os.truncate(region.path, size)
    for _ in range(2):
        with pytest.raises(InferenceServerException, match="has shrunk"):
            region.infer(triton, model, like)
    os.truncate(region.path, BYTES)
    triton.client.unregister_system_shared_memory(region.name)
    region.register(triton)
    region.infer(triton, model, like)


@pytest.mark.threads
def test_unregistering_while_in_use(zoo, triton, region):
    def use(seed):
        client = Triton(zoo, "grpc")
        for _ in range(30):
            try:
                region.infer(client, "negate", VALUES[:20_000], target=(seed + 1) * 100_000)
            except InferenceServerException as error:
                assert "is registered" in error.message()

    with ThreadPoolExecutor(4) as pool:
        users = [pool.submit(use, seed) for seed in range(4)]
        for _ in range(30):
            region.register(triton)
            triton.client.unregister_system_shared_memory(region.name)
    for user in users:
        user.result()


def test_it_is_off_by_default(serve):
    server = serve()
    body = {"key": "/tern-test-absent", "byte_size": 1}
    status, reply = server.post("/v2/systemsharedmemory/region/r/register", body)
    assert (status, "(shared-memory)" in reply["error"]) == (403, True)
    assert "system_shared_memory" not in server.get("/v2")[1]["extensions"]
