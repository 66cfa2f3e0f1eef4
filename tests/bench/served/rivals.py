"""The peers and the baselines, each started on a free loopback port."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from e2e.server import wait_until
from support import CACHE

from served.processes import family
from served.traffic import ask

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
PACKAGES = {
    "servers": ["mlserver", "fastapi", "uvicorn[standard]", "onnxruntime"],
    "triton": ["nvidia-pytriton", "onnxruntime"],
}


class StartError(Exception):
    """A server could not be installed or started, for this reason."""


@dataclass
class Rival:
    process: subprocess.Popen
    http_port: int


def programs(name):
    """The bin folder of one of PACKAGES, which is installed if need be."""
    folder = CACHE / name
    unfinished = CACHE / f"{name}.unfinished"
    if unfinished.exists() or not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished.touch()
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        if subprocess.run([folder / "bin" / "pip", "install", "-q", *PACKAGES[name]]).returncode:
            raise StartError(f"pip cannot install {', '.join(PACKAGES[name])}")
        unfinished.unlink()
    return folder / "bin"


def compile_c(name, library, folder):
    program = folder / name
    command = ["cc", "-O2", "-pthread", HERE / f"{name}.c", f"-l{library}", "-o", program]
    subprocess.run(command, check=True)
    return program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def stop(process):
    members = family(process.pid) if process.poll() is None else []
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    for pid in members:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()


@contextmanager
def running(command, port, request, folder, **variables):
    """Yields the server once it has answered `request`."""
    added = {"PYTHONPATH": HERE, **variables}
    env = {**os.environ, **{name: str(value) for name, value in added.items()}}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=env, stdout=log, stderr=log
        )

        def answers():
            assert process.poll() is None, f"exit {process.returncode}"
            with suppress(ConnectionError):
                return ask(port, request)[0] == 200

        try:
            try:
                wait_until(answers, "an answer", timeout=30)
            except AssertionError as failure:
                log.seek(0)
                raise StartError(f"{failure}:\n{log.read()[-1500:]}") from None
            yield Rival(process, port)
        finally:
            stop(process)


def bare(request, folder):
    port = free_port()
    return running([compile_c("bare_server", "microhttpd", folder), port], port, request, folder)


def jansson_seconds(text, folder):
    return float(subprocess.check_output(compile_c("jansson_parse", "jansson", folder), input=text))


def fastapi(model, request, folder):
    port = free_port()
    command = [programs("servers") / "uvicorn", "peer_fastapi:app", "--no-access-log"]
    command += ["--host", "127.0.0.1", "--port", port, "--workers", CORES]
    return running(command, port, request, folder, MODEL=model)


def mlserver(model, request, folder):
    port = free_port()
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": free_port(),
        "metrics_endpoint": None,
        "debug": False,
        "parallel_workers": 0,  # Passing a request to a worker costs more than a small model.
    }
    runtime = {"name": "model", "implementation": "peer_mlserver.OnnxModel"}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(runtime))
    command = [programs("servers") / "mlserver", "start", folder]
    return running(command, port, request, folder, MODEL=model)


def triton(model, request, folder):
    port = free_port()
    tools = programs("triton")
    command = [tools / "python", HERE / "peer_triton.py", port]
    # Its backend must load the libpython of this environment, which may not be the system's.
    query = "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))"
    variables = {
        "LD_LIBRARY_PATH": subprocess.check_output(
            [tools / "python", "-c", query], text=True
        ).strip(),
        "PATH": f"{tools}:{os.environ['PATH']}",
        "PYTRITON_HOME": folder,
    }
    return running(command, port, request, folder, MODEL=model, **variables)


PEERS = {"FastAPI": fastapi, "MLServer": mlserver, "Triton": triton}
