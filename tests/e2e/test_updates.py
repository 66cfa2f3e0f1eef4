"""Updates that arrive slowly, in pieces or in an awkward order."""

import os
import shutil
import signal
import time

import numpy as np
import onnx
import pytest
from e2e import models
from e2e.load import SteadyLoad
from e2e.models import install, offset
from e2e.repository import (
    answer,
    available,
    configure,
    save_in_two,
    wait_for_answer,
    wait_for_reason,
)
from e2e.server import FREE_PORTS, Server, in_namespace, wait_until
from support import TERN

WAITS = "waits while .* is being written"


def give_answer(folder, value):
    np.save(folder / "input_0.npy", np.float32([[0]]))
    np.save(folder / "output_0.npy", np.float32([[value]]))


@pytest.mark.sanitized
@pytest.mark.parametrize(("served", "location"), [(".", "deep/down/weights"), ("m.onnx", "w.bin")])
def test_weights_of_any_name_are_watched(serve, tmp_path, location, served):
    weights = save_in_two(tmp_path / "m.onnx", 1, location)
    server = serve(tmp_path / served)
    shutil.copy(save_in_two(tmp_path / ".new" / "m.onnx", 2, location), weights)
    wait_for_answer(server, "m", 2)


def test_weights_that_were_missing_are_watched_for(serve, tmp_path):
    staged = save_in_two(tmp_path / ".staged" / "m.onnx", 2, "far/weights")
    (tmp_path / "m.onnx").write_bytes(offset(1))
    server = serve(tmp_path / "m.onnx")
    shutil.copy(tmp_path / ".staged" / "m.onnx", tmp_path)
    wait_until(lambda: "far/weights" in wait_for_reason(server, "m", 1))
    staged.parent.rename(tmp_path / "far")
    wait_for_answer(server, "m", 2)


def test_changes_are_polled_for_without_inotify(serve, tmp_path):
    install(tmp_path / "m", offset(1))
    limit = ["sh", "-c", 'echo 0 > /proc/sys/user/max_inotify_watches && exec "$@"', "sh"]
    server = serve(tmp_path, command=[*in_namespace(), *limit, *TERN, "serve", *FREE_PORTS])
    assert "inotify is at its limit" in server.log
    install(tmp_path / "m", offset(2), 2)
    wait_for_answer(server, "m", 2)


def start_download(path, data):
    """Half of `data` in a file of its full size, left open."""
    file = path.open("wb", buffering=0)
    file.truncate(len(data))
    file.write(data[: len(data) // 2])
    return file


@pytest.mark.sanitized
@pytest.mark.threads
@pytest.mark.parametrize("watching", [(), ("--watch=off",)])
def test_a_download_that_began_before_the_server(serve, tmp_path, watching):
    install(tmp_path / "m", offset(1))
    weights = save_in_two(tmp_path / "m" / "2" / "model.onnx", 2, "weights")
    data = weights.read_bytes()
    with start_download(weights, data) as file:
        server = serve(tmp_path, *watching)
        server.wait_for_log(WAITS)
        assert answer(server, "m") == 1
        file.write(data[file.tell() :])
    wait_for_answer(server, "m", 2)


@pytest.mark.parametrize("stall_s", [0, pytest.param(8, marks=pytest.mark.full)])
@pytest.mark.parametrize("owner", ["server", "another"])
def test_a_stalled_download_is_waited_for(serve, tmp_path, owner, stall_s):
    if owner == "another" and os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    prefix = in_namespace() if owner == "another" else []
    install(tmp_path / "m", offset(1))
    data = save_in_two(tmp_path / ".2" / "model.onnx", 2, "weights").read_bytes()
    (tmp_path / "m" / "2").mkdir()
    server = serve(tmp_path, command=[*prefix, *TERN, "serve", *FREE_PORTS])

    with start_download(tmp_path / "m" / "2" / "part", data) as file:
        if owner == "another":
            os.fchown(file.fileno(), 12345, 12345)
        os.rename(file.name, tmp_path / "m" / "2" / "weights")
        os.rename(tmp_path / ".2" / "model.onnx", tmp_path / "m" / "2" / "model.onnx")
        server.wait_for_log("waits while .*weights is being written")
        time.sleep(stall_s)
        assert answer(server, "m") == 1
        file.write(data[file.tell() :])
    wait_for_answer(server, "m", 2)


def test_an_open_file_that_is_not_read_holds_nothing_up(serve, tmp_path):
    folder = install(tmp_path / "m", offset(1))
    server = serve(tmp_path)
    with start_download(folder / "notes.txt", b"Some notes."):
        (folder / "model.onnx").write_bytes(offset(2))
        wait_for_answer(server, "m", 2)


def test_half_an_overwrite_is_given_time_to_finish(serve, tmp_path):
    save_in_two(tmp_path / "m.onnx", 1, "m.data")
    staged = save_in_two(tmp_path / ".new" / "m.onnx", 2, "m.data")
    server = serve(tmp_path)
    began = time.monotonic()
    staged.rename(tmp_path / "m.data")
    wait_for_answer(server, "m", 2)
    assert time.monotonic() - began > 1.4


def save_with_bias(folder, weight, bias):
    """As exporters do it: what is small stays in the graph. The answer is their sum."""
    model = onnx.load_from_string(models.table(weight))
    model.graph.node[-1].output[0] = "mean"
    model.graph.node.append(onnx.helper.make_node("Add", ["mean", "bias"], ["y"]))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(bias), "bias"))
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    return folder


def put_graph_alone(serve, tmp_path, *flags):
    served = save_with_bias(tmp_path / "m" / "1", 1, 10)
    staged = save_with_bias(tmp_path / ".new", 2, 20)
    server = serve(tmp_path, *flags)
    (staged / "model.onnx").rename(served / "model.onnx")
    assert "model.onnx is new, but its weights are not" in wait_for_reason(server, "m", 1)
    assert answer(server, "m") == 11
    return server, served, staged


def test_a_new_graph_waits_for_its_weights_however_long(serve, tmp_path):
    server, served, staged = put_graph_alone(serve, tmp_path)
    (staged / "weights").rename(served / "weights")
    wait_for_answer(server, "m", 22)


@pytest.mark.parametrize(
    "way", ["load", *(pytest.param(w, marks=pytest.mark.full) for w in ("touch", "hup", "answers"))]
)
def test_a_new_graph_can_be_meant_for_the_old_weights(serve, tmp_path, way):
    server, served, _ = put_graph_alone(serve, tmp_path, "--model-control")
    {
        "load": lambda: server.post("/v2/repository/models/m/load"),
        "touch": (served / "weights").touch,
        "hup": lambda: server.signal(signal.SIGHUP),
        "answers": lambda: give_answer(served, 21),
    }[way]()
    wait_for_answer(server, "m", 21)


@pytest.mark.parametrize(("first", "last"), [("shard", "weights"), ("weights", "shard")])
def test_a_new_graph_waits_for_all_its_weight_files(serve, tmp_path, first, last):
    served = save_with_bias(tmp_path / "m" / "1", 1, 10)
    staged = save_with_bias(tmp_path / ".new", 2, 20)
    for folder in served, staged:
        model = onnx.load(folder / "model.onnx", load_external_data=False)
        model.doc_string = folder.name
        onnx.external_data_helper.set_external_data(model.graph.initializer[-1], "shard")
        onnx.save(model, folder / "model.onnx")
    server = serve(tmp_path)
    for name in (first, "model.onnx"):
        (staged / name).rename(served / name)
    assert "its weights are not" in wait_for_reason(server, "m", 1)
    (staged / last).rename(served / last)
    wait_for_answer(server, "m", 22)


def test_a_graph_that_is_only_touched_is_not_new(serve, tmp_path):
    served = save_with_bias(tmp_path / "m" / "1", 1, 10)
    server = serve(tmp_path)
    (served / "model.onnx").touch()
    server.wait_for_log("is serving", 2)


def test_a_download_that_broke_off_before_the_start_is_waited_for(serve, tmp_path):
    weights = save_in_two(tmp_path / "m.onnx", 2, "m.data")
    data = weights.read_bytes()
    start_download(weights, data).close()
    (tmp_path / "m.data.aria2").touch()
    server = serve(tmp_path)
    server.wait_for_log(WAITS)
    assert server.get("/v2/models/m/ready")[0] != 200
    weights.write_bytes(data)
    (tmp_path / "m.data.aria2").unlink()
    wait_for_answer(server, "m", 2)


def test_an_overwrite_waits_for_weights_that_are_on_their_way(serve, tmp_path):
    save_in_two(tmp_path / "m.onnx", 1, "m.data")
    data = save_in_two(tmp_path / ".new" / "m.onnx", 2, "m.data").read_bytes()
    server = serve(tmp_path)
    with start_download(tmp_path / ".m.data.Xy12", data) as file:
        os.rename(tmp_path / ".new" / "m.onnx", tmp_path / "m.onnx")
        server.wait_for_log(WAITS)
        assert server.metric("tern_model_loads_total") == 1
        file.write(data[file.tell() :])
    os.rename(file.name, tmp_path / "m.data")
    wait_for_answer(server, "m", 2)


@pytest.mark.sanitized
@pytest.mark.threads
@pytest.mark.parametrize("policy", ["latest", "all"])
def test_late_answers_bring_the_last_good_version_back(serve, tmp_path, policy):
    install(tmp_path / "m", offset(1))
    folder = install(tmp_path / "m", offset(5), 2)
    configure(tmp_path / "m", versions=policy)
    server = serve(tmp_path)
    with SteadyLoad(server.http_port, server.grpc_port, "m") as load:
        load.wait_for(5)
        (folder / "model.onnx").write_bytes(offset(5))
        give_answer(folder, 2)
        load.wait_for(1)
        assert available(server, "m") == [1]
        assert "misses the known answer" in server.versions("m")[2][1]
        (folder / "model.onnx").write_bytes(offset(2))
        load.wait_for(2)


def test_late_answers_stop_an_only_version(serve, tmp_path):
    folder = install(tmp_path / "m", offset(5))
    server = serve(tmp_path)
    give_answer(folder, 2)
    wait_for_answer(server, "m", None)
    status, reply = server.post("/v1/models/m:predict", {"instances": [[0]]})
    assert status == 503
    assert "misses the known answer" in reply["error"]
    (folder / "output_0.npy").unlink()
    wait_for_answer(server, "m", 5)


def test_an_overwrite_may_bring_its_answers_first(serve, tmp_path):
    folder = install(tmp_path / "m", offset(1))
    give_answer(folder, 1)
    server = serve(tmp_path)
    with SteadyLoad(server.http_port, server.grpc_port, "m") as load:
        give_answer(folder, 2)
        wait_for_reason(server, "m", 1)
        assert answer(server, "m") == 1
        (folder / "model.onnx").write_bytes(offset(2))
        load.wait_for(2)


def test_a_wrong_overwrite_does_not_discredit_what_serves(serve, tmp_path):
    install(tmp_path / "m", offset(1))
    folder = install(tmp_path / "m", offset(2), 2)
    server = serve(tmp_path, "--watch=off")
    (folder / "model.onnx").write_bytes(offset(9))
    give_answer(folder, 3)
    server.signal(signal.SIGHUP)
    server.wait_for_log("reloaded")
    server.wait_for_log("misses the known answer.*what was loaded goes on serving")
    assert available(server, "m") == [2]
    assert answer(server, "m") == 2


@pytest.mark.threads
def test_a_call_to_load_is_not_answered_by_an_earlier_attempt(serve, tmp_path):
    server = serve(
        tmp_path, "--model-control", "--max-loop-iterations=1000000000", "--max-run-ms=1000"
    )
    np.save(install(tmp_path / ".m", models.busy()) / "input_0.npy", np.float32(1e9))
    (tmp_path / ".m").rename(tmp_path / "m")
    wait_until(lambda: server.versions("m").get(1, ("",))[0] == "LOADING")
    time.sleep(0.4)
    began = time.monotonic()
    assert "max-run-ms" in server.post("/v2/repository/models/m/load")[1]["error"]
    assert time.monotonic() - began > 1


@pytest.mark.threads
def test_slow_loads_hold_up_no_others(tmp_path):
    for name in ("a", "b"):
        np.save(install(tmp_path / name, models.busy()) / "input_0.npy", np.float32(1e9))
    install(tmp_path / "c", offset(1))
    server = Server(tmp_path, "--max-loop-iterations", 10**9, wait=False)
    try:
        wait_for_answer(server, "c", 1)
        install(tmp_path / "c", offset(2), 2)
        wait_for_answer(server, "c", 2)
        wait_until(lambda: server.versions("c")[1][0] == "END")
        assert [server.versions(name)[1][0] for name in "ab"] == ["LOADING", "LOADING"]
    finally:
        server.process.kill()
        server.wait()
