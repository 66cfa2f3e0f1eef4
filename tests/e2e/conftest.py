"""Fixtures of the end-to-end tests."""

import contextlib

import pytest
from e2e.server import Server
from e2e.zoo import triton, zoo, zoo_folder  # noqa: F401


@pytest.fixture
def serve():
    """Starts servers, as Server does. At the end of the test each must stop and exit 0."""
    with contextlib.ExitStack() as stack:

        def start(*args, **options):
            server = stack.enter_context(Server(*args, **options))
            stack.callback(lambda: print(server.log[-8000:]))
            return server

        yield start
