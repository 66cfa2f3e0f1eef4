"""Clients that keep a server busy while a test does something to it."""

import http.client
import json
import threading

import numpy as np
import tritonclient.grpc as triton
from e2e.server import PATIENCE_S, wait_until


def grpc_input(array, name="x"):
    tensor = triton.InferInput(name, list(array.shape), triton.np_to_triton_dtype(array.dtype))
    tensor.set_data_from_numpy(array)
    return tensor


def send(server, model, body, protocol="v1"):
    """Sends a request and returns its connection, for `receive` or to be closed."""
    path = f"/v1/models/{model}:predict" if protocol == "v1" else f"/v2/models/{model}/infer"
    connection = server.connect()
    connection.request("POST", path, json.dumps(body))
    return connection


def receive(connection):
    try:
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    finally:
        connection.close()


def occupy(server, model="busy", inputs=900_000):
    """Starts a run, by default of models.busy, which closing the returned connection ends."""
    running = server.metric("tern_handles_in_use", model=model)
    connection = send(server, model, {"inputs": inputs})
    wait_until(lambda: server.metric("tern_handles_in_use", model=model) > running, "the run")
    return connection


def holds_nothing(server, budget):
    """Whether a request can have all of max-inflight-bytes, to the byte. A body is padded by 16."""
    return server.request("GET", "/v2", b" " * (budget - 16))[0] == 200


class SteadyLoad:
    """One REST and one gRPC client send x = [[0]] without pause. Leaving the `with` block checks
    that neither saw a failure. `answers` holds what each got, in order."""

    def __init__(self, http_port, grpc_port, model):
        self.model = model
        self.answers = {"rest": [], "grpc": []}
        self._failures = []
        self._done = threading.Event()
        self._threads = [
            threading.Thread(target=self._guard, args=(self._rest, http_port)),
            threading.Thread(target=self._guard, args=(self._grpc, grpc_port)),
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._done.set()
        for thread in self._threads:
            thread.join()
        assert not self._failures

    def wait_for(self, value):
        """Until both clients get this as a new answer."""
        seen = {kind: len(answers) for kind, answers in self.answers.items()}

        def arrived():
            assert not self._failures
            return all(value in answers[seen[kind] :] for kind, answers in self.answers.items())

        wait_until(arrived, f"the answer {value}")

    def _guard(self, client, port):
        try:
            client(port)
        except Exception as failure:
            self._failures.append(f"{client.__name__}: {failure!r} {failure}")

    def _rest(self, port):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
        while not self._done.wait(0.001):
            connection.request("POST", f"/v1/models/{self.model}:predict", '{"instances": [[0]]}')
            response = connection.getresponse()
            body = response.read()
            assert response.status == 200, body
            self.answers["rest"].append(json.loads(body)["predictions"][0][0])
        connection.close()

    def _grpc(self, port):
        inputs = [grpc_input(np.zeros((1, 1), np.float32))]
        with triton.InferenceServerClient(f"127.0.0.1:{port}") as client:
            while not self._done.wait(0.001):
                result = client.infer(self.model, inputs, client_timeout=PATIENCE_S)
                self.answers["grpc"].append(result.as_numpy("y").item())
