"""Model control, loading on demand, and memory."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from e2e import models
from e2e.models import install, offset
from e2e.server import Server, wait_until
from models import model_path
from onnx import TensorProto, helper

MIB = 1 << 20


def control(server, action, name):
    return server.post(f"/v2/repository/models/{name}/{action}")


def is_loaded(server, name):
    return server.metric("tern_model_state", model=name, state="available") > 0


def test_model_control_is_off_by_default(serve, tmp_path):
    install(tmp_path / "m", offset(1))
    server = serve(tmp_path)
    status, reply = control(server, "unload", "m")
    assert status == 403
    assert "--model-control" in reply["error"]
    assert server.predict("m", [[0]]) == [[1]]


@pytest.mark.sanitized
@pytest.mark.threads
def test_load_and_unload(serve, tmp_path):
    repository = tmp_path / "repository"
    install(repository / "first", offset(1))
    install(tmp_path / "outside", offset(9))
    server = serve(repository, "--model-control", "--load=", "--watch=off")
    assert server.post("/v1/models/first:predict", {"instances": [[0]]})[0] == 404

    install(repository / "later", offset(2))
    install(repository / "broken", b"no model")
    assert [control(server, "load", name)[0] for name in ("first", "later")] == [200, 200]
    assert server.predict("later", [[0]]) == [[2]]
    assert "broken/1/model.onnx" in control(server, "load", "broken")[1]["error"]
    assert control(server, "load", "..%2Foutside")[0] in (400, 404)
    assert control(server, "unload", "first")[0] == 200
    assert server.versions("first") == {1: ("END", "")}

    install(repository / "later", offset(3), 2)
    assert control(server, "load", "later")[0] == 200
    assert server.predict("later", [[0]]) == [[3]]


@pytest.mark.sanitized
@pytest.mark.threads
def test_load_on_demand_and_unload_when_idle(serve, tmp_path):
    install(tmp_path / "m", offset(1))
    server = serve(tmp_path, "--load-on-demand", "--idle-unload-ms", 100)
    assert server.metric("tern_model_loads_total") == 0
    assert server.get("/v2/health/ready")[0] == 200
    for _ in range(2):
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda x: server.predict("m", [[x]]), range(4)))
        assert answers == [[[x + 1]] for x in range(4)]
        wait_until(lambda: not is_loaded(server, "m"), "the idle model to go")
    assert server.metric("tern_requests_total", status="ok") == 8


def room_for(count, folder, names):
    """Installs equal models, and returns the flags of a budget that holds `count` of them."""
    for name in names:
        install(folder / name, models.dense(512, 4))
    with Server(folder / names[0]) as server:
        return "--max-memory-bytes", int((count + 0.5) * server.metric("tern_model_memory_bytes"))


@pytest.mark.sanitized
def test_the_budget_puts_the_longest_unused_to_sleep(serve, tmp_path):
    server = serve(tmp_path, "--load-on-demand", *room_for(2, tmp_path, "abc"))
    for name in "abac":
        server.predict(name, [[0] * 512])
    assert [is_loaded(server, name) for name in "abc"] == [True, False, True]


def test_a_model_over_the_budget_waits_for_room(serve, tmp_path):
    server = serve(tmp_path, "--model-control", *room_for(1, tmp_path, "ab"))
    assert "max-memory-bytes" in server.versions("b")[1][1]
    control(server, "unload", "a")
    wait_until(lambda: is_loaded(server, "b"))


def test_a_bad_model_json_leaves_the_model_serving(serve, tmp_path):
    install(tmp_path / "m", offset(1))
    server = serve(tmp_path)
    (tmp_path / "m" / "model.json").write_text('{\n"max-queue": "many"\n}')
    server.wait_for_log("model.json: line 2: max-queue: 'many'")
    assert server.predict("m", [[0]]) == [[1]]
    (tmp_path / "m" / "model.json").write_text(json.dumps({"max-queue": 7, "backends": ["ref"]}))
    wait_until(lambda: server.metric("tern_queue_capacity") == 7)
    assert server.metric("tern_model_failing") == 0


def growth_over_cycles(server, cycles):
    """Of resident memory, from after a first small model has warmed the process up."""
    for action in ("load", "unload"):
        assert control(server, action, "small")[0] == 200
    before = server.metric("process_resident_memory_bytes")
    for _ in range(cycles):
        assert control(server, "load", "m")[0] == 200
        assert server.metric("process_resident_memory_bytes") > before + 10 * MIB
        assert control(server, "unload", "m")[0] == 200
    return server.metric("process_resident_memory_bytes") - before


def test_unloading_returns_the_memory(serve, tmp_path):
    install(tmp_path / "small", offset(1))
    install(tmp_path / "m", models.dense(160, 160))
    server = serve(tmp_path, "--model-control", "--load=")
    assert growth_over_cycles(server, 10) < 5 * MIB


@pytest.mark.full
def test_a_hundred_loads_of_resnet50_leave_no_memory_behind(serve, tmp_path):
    install(tmp_path / "small", offset(1))
    (tmp_path / "m.onnx").symlink_to(model_path("resnet-50.onnx"))
    server = serve(tmp_path, "--model-control", "--load=")
    assert growth_over_cycles(server, 100) < 5 * MIB


def test_made_up_inputs_fit_the_branch_that_they_choose(serve, tmp_path):
    """As in voice detectors, whose sample rate chooses a window."""

    def branch(window):
        pool = helper.make_node("MaxPool", ["x"], [f"y{window}"], kernel_shape=[window])
        result = helper.make_tensor_value_info(f"y{window}", models.FLOAT, None)
        return helper.make_graph([pool], f"window_{window}", [], [result])

    nodes = [
        helper.make_node("Equal", ["rate", "high"], ["is_high"]),
        helper.make_node(
            "If", ["is_high"], ["y"], then_branch=branch(256), else_branch=branch(128)
        ),
    ]
    inputs = {"x": (models.FLOAT, (1, 1, "t")), "rate": (TensorProto.INT64, ())}
    model = models.build(nodes, inputs, {"y": (models.FLOAT, None)}, {"high": np.array(16000)})
    models.install(tmp_path / "m", model)
    server = serve(tmp_path)
    assert server.versions("m")[1][0] == "AVAILABLE"
    assert "untested" not in server.log


@pytest.mark.parametrize("state", [(2, "rows", 1), (1, "n", 1)])
def test_a_made_up_recurrent_state_has_the_batch_size_of_its_input(serve, tmp_path, state):
    nodes = [
        helper.make_node("MaxPool", ["x"], ["peaks"], kernel_shape=[16]),
        helper.make_node("GlobalMaxPool", ["peaks"], ["peak"]),
        helper.make_node("Concat", ["state", "peak"], ["y"], axis=0),
    ]
    inputs = {"x": (models.FLOAT, ("n", 1, "t")), "state": (models.FLOAT, state)}
    models.install(tmp_path / "m", models.build(nodes, inputs, {"y": (models.FLOAT, None)}))
    server = serve(tmp_path)
    assert server.versions("m")[1][0] == "AVAILABLE"
    assert "untested" not in server.log


@pytest.mark.parametrize(
    ("x", "table"), [(("n", "t", 4), (2, "t", 4)), (("?", "?", 4), (1, "?", 4))]
)
def test_a_made_up_table_has_the_length_of_its_input(serve, tmp_path, x, table):
    nodes = [
        helper.make_node("Concat", ["x", "table"], ["both"], axis=0),
        helper.make_node("Transpose", ["both"], ["rows"], perm=[0, 2, 1]),
        helper.make_node("MaxPool", ["rows"], ["y"], kernel_shape=[16]),
    ]
    inputs = {"x": (models.FLOAT, x), "table": (models.FLOAT, table)}
    models.install(tmp_path / "m", models.build(nodes, inputs, {"y": (models.FLOAT, None)}))
    server = serve(tmp_path)
    assert server.versions("m")[1][0] == "AVAILABLE"
    assert "untested" not in server.log
