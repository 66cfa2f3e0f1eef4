"""The units, and what the server says to systemd."""

import ctypes
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest
from e2e.each_task import try_each_task, write_models
from e2e.load import SteadyLoad
from e2e.models import install, offset
from e2e.server import FREE_PORTS, PATIENCE_S, Server
from support import ROOT, TERN

UNIT = (ROOT / "systemd" / "tern.service").read_text()


def analyze(*args):
    command = ["systemd-analyze", "--no-pager", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


@pytest.fixture
def units(tmp_path):
    """The units, pointed at the program under test."""
    (tmp_path / "tern.service").write_text(UNIT.replace("/usr/bin/tern", shutil.which(TERN[0])))
    shutil.copy(ROOT / "systemd" / "tern.socket", tmp_path)
    return tmp_path


@pytest.mark.parametrize("drop_ins", [[], ["gpu.conf"]])
def test_the_units_verify(units, drop_ins):
    (units / "tern.service.d").mkdir()
    for name in drop_ins:
        shutil.copy(ROOT / "systemd" / name, units / "tern.service.d")
    files = (units / "tern.service", units / "tern.socket")
    result = analyze("verify", "--recursive-errors=no", "--man=no", *files)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_unit_is_hardened(units):
    result = analyze("security", "--offline=true", "--threshold=15", units / "tern.service")
    assert result.returncode == 0, result.stdout


def test_the_unit_shows_the_cores_designs():
    """Without /proc/cpuinfo, every Arm core would get the kernels for an unknown one."""
    assert not re.search("^ProcSubset=pid", UNIT, re.MULTILINE)


def test_the_notify_protocol(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(PATIENCE_S)

        def expect(start):
            before = []
            while not (message := manager.recv(4096).decode()).startswith(start):
                before.append(message)
            return before

        env = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "900000"}
        with Server(env=env, wait=False) as server:
            assert "STATUS=Models: 1 serving, 0 failing" in expect("READY=1")
            assert server.get("/v2/health/ready")[0] == 200
            expect("WATCHDOG=1")
            server.signal(signal.SIGHUP)
            expect("RELOADING=1\nMONOTONIC_USEC=")
            expect("READY=1")
        expect("STOPPING=1")


def test_only_a_service_manager_needs_libsystemd(tmp_path):
    (tmp_path / "libsystemd.so.0").touch()
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    with Server(env=env) as server:
        assert server.get("/v2/health/ready")[0] == 200
    managed = os.environ | env | {"NOTIFY_SOCKET": str(tmp_path / "notify")}
    command = [*TERN, "serve", *FREE_PORTS]
    result = subprocess.run(
        command, env=managed, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert result.returncode == 1
    assert "needs the package libsystemd0" in result.stderr


@pytest.mark.parametrize("names", ["tern.socket:tern.socket", "grpc:http"])
def test_socket_activation(tmp_path, names):
    install(tmp_path / "m", offset(1))
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        ports = [first.getsockname()[1], second.getsockname()[1]]
        rest, grpc = ports[::-1] if names == "grpc:http" else ports
        script = f'LISTEN_PID=$$ exec "$@" 3<&{first.fileno()} 4<&{second.fileno()}'
        with (
            SteadyLoad(rest, grpc, "m") as load,
            Server(
                tmp_path,
                command=["bash", "-c", script, "-", *TERN, "serve", *FREE_PORTS],
                env={"LISTEN_FDS": "2", "LISTEN_FDNAMES": names},
                pass_fds=[first.fileno(), second.fileno()],
            ) as server,
        ):
            assert (server.http_port, server.grpc_port) == (rest, grpc)
            load.wait_for(1)
            load.stop()


def test_log_levels_for_the_journal(tmp_path):
    with (tmp_path / "log").open("w") as log:
        info = os.fstat(log.fileno())
        env = {**os.environ, "JOURNAL_STREAM": f"{info.st_dev}:{info.st_ino}"}
        subprocess.run([*TERN, "serve", "--check", "--rate-limit=off"], stderr=log, env=env)
    assert re.findall("^<(.)>", (tmp_path / "log").read_text(), re.MULTILINE) == ["4", "6"]


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    lines = [line.strip() for line in analyze("syscall-filter", name).stdout.splitlines()[1:]]
    return set().union(*(system_calls(line) for line in lines if line and line[0] != "#"))


def allowed_system_calls():
    allowed = system_calls("@default")
    for rule in re.findall("^SystemCallFilter=(.*)", UNIT, re.MULTILINE):
        calls = set().union(*map(system_calls, rule.lstrip("~").split()))
        allowed = allowed - calls if rule.startswith("~") else allowed | calls
    return allowed


def test_the_units_filter_allows_every_system_call(tmp_path):
    install(tmp_path / "models" / "m", offset(1))
    trace = tmp_path / "trace"
    # With -D the server stays the child, so that signals reach it.
    strace = ["strace", "-D", "-f", "-q", "-o", trace]
    with Server(tmp_path / "models", command=[*strace, *TERN, "serve", *FREE_PORTS]) as server:
        with SteadyLoad(server.http_port, server.grpc_port, "m") as load:
            install(tmp_path / "models" / "m", offset(2), 2)
            load.wait_for(2)
        server.signal(signal.SIGHUP)
        server.wait_for_log("reloaded")
        assert server.metric("tern_ready") == 1

    text = trace.read_text()
    used = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert {"accept4", "inotify_add_watch", "exit_group"} <= used
    assert used <= allowed_system_calls()
    assert set(re.findall(r"socket\((\w+)", text)) <= {"AF_INET", "AF_INET6", "AF_UNIX"}
    assert "PROT_WRITE|PROT_EXEC" not in text


def deny_write_execute():
    """What MemoryDenyWriteExecute asks of Linux 6.3 and later. Older ones ignore it."""
    set_mdwe, refuse_exec_gain = 65, 1
    ctypes.CDLL(None).prctl(set_mdwe, refuse_exec_gain, 0, 0, 0)


def test_each_task_runs_within_the_units_limits(tmp_path):
    """The calls that the unit forbids fail, also in espeak-ng, and nothing can be compiled."""
    forbidden = ",".join(f"?{call}" for call in system_calls("@known") - allowed_system_calls())
    strace = ["strace", "-D", "-f", "-q", "--seccomp-bpf", "-o", tmp_path / "trace"]
    strace += ["-e", f"trace=socket,{forbidden}", "-e", f"inject={forbidden}:error=EPERM"]
    with Server(
        write_models(tmp_path / "models"),
        "--map-weights",
        command=[*strace, *TERN, "serve", *FREE_PORTS],
        env={"CACHE_DIRECTORY": str(tmp_path / "cache"), "HOME": "/dev/null"},
        preexec_fn=deny_write_execute,
    ) as server:
        try_each_task(server)
    families = set(re.findall(r"socket\((\w+)", (tmp_path / "trace").read_text()))
    assert {"AF_INET"} <= families <= {"AF_INET", "AF_INET6", "AF_UNIX"}
