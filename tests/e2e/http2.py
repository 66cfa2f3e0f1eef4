"""A gRPC client at the level of frames, for what real clients never send."""

import socket
import struct
from urllib.parse import unquote

import h2.config
import h2.connection
import h2.events
from e2e.server import PATIENCE_S

INFER = "/inference.GRPCInferenceService/ModelInfer"
STREAM_INFER = "/inference.GRPCInferenceService/ModelStreamInfer"
CHECK = "/grpc.health.v1.Health/Check"


def frame(message=b"", flag=0):
    return struct.pack(">BI", flag, len(message)) + message


class Connection:
    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.grpc_port), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="ascii"))
        self.h2.initiate_connection()
        self.events = []
        self.flush()
        self.wait_for(h2.events.SettingsAcknowledged)

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def open(self, path, headers=None):
        stream = self.h2.get_next_available_stream_id()
        fields = {":method": "POST", ":scheme": "http", ":authority": "t", ":path": path}
        fields |= {"content-type": "application/grpc", **(headers or {})}
        self.h2.send_headers(stream, list(fields.items()))
        self.flush()
        return stream

    def send(self, stream, data, end=True):
        self.h2.send_data(stream, data, end_stream=end)
        self.flush()

    def wait_for(self, kind, stream=None):
        """Reads until such an event has come. It returns no flow-control credit."""
        while True:
            for event in self.events:
                if isinstance(event, kind) and (stream is None or event.stream_id == stream):
                    return event
            data = self.socket.recv(1 << 16)
            if not data:
                raise ConnectionError(f"closed without {kind}: {self.events}")
            self.events += self.h2.receive_data(data)
            self.flush()

    def result(self, stream):
        """The headers and trailers of a finished call, with its bytes under "data"."""
        self.wait_for(h2.events.StreamEnded, stream)
        found = {"data": b""}
        for event in self.events:
            if getattr(event, "stream_id", None) == stream:
                found |= {key: unquote(value) for key, value in getattr(event, "headers", [])}
                found["data"] += getattr(event, "data", b"")
        return found

    def call(self, path, data, headers=None):
        stream = self.open(path, headers)
        self.send(stream, data)
        return self.result(stream)
