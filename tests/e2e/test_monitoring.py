"""The metrics, as Prometheus and its tools see them."""

import json
import re
import subprocess
import urllib.parse
import urllib.request

import pytest
from e2e.load import SteadyLoad
from e2e.models import install, offset
from e2e.server import PATIENCE_S, Server, wait_until
from support import ROOT

RULES = ROOT / "config" / "monitoring" / "alerts.yml"
DASHBOARD = ROOT / "config" / "monitoring" / "dashboard.json"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    install(folder / "m", offset(1))
    install(folder / 'odd "name"\\\n', offset(1))
    install(folder / "broken", b"no model")
    with Server(folder, "--metrics-port", 0) as started:
        with SteadyLoad(started.http_port, started.grpc_port, "m") as load:
            load.wait_for(1)
        assert started.post("/v1/models/m:predict", {"instances": [["x"]]})[0] == 400
        assert started.post("/v1/models/unheard-of:predict", {"instances": [[0]]})[0] == 404
        started.answers = load.answers
        yield started


def page(server):
    return server.request("GET", "/metrics")[2].decode()


def dashboard_queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


@pytest.mark.sanitized
def test_requests_are_counted_by_protocol_and_status(server):
    rest, grpc = len(server.answers["rest"]), len(server.answers["grpc"])
    m = {"model": "m", "version": "1"}
    assert server.metric("tern_requests_total", **m, protocol="tfs_rest", status="ok") == rest
    assert server.metric("tern_requests_total", **m, protocol="oip_grpc", status="ok") == grpc
    assert server.metric("tern_requests_total", **m, status="invalid") == 1
    for part in ("request", "queue", "compute"):
        assert server.metric(f"tern_{part}_duration_seconds_count", **m) == rest + grpc
    assert server.metric("tern_batch_size_sum", **m) == rest + grpc
    assert server.metric("tern_model_state", model="broken", state="failed") == 1
    assert server.metric("tern_unmatched_requests_total", status="not_found") == 1
    assert "unheard-of" not in page(server)


def test_the_other_routes_to_the_page(server):
    assert b"tern_ready 1" in server.request("GET", "/monitoring/prometheus/metrics")[2]
    with urllib.request.urlopen(f"http://127.0.0.1:{server.metrics_port}/metrics") as reply:
        assert b"tern_ready 1" in reply.read()


def test_promtool_accepts_the_page_and_the_rules(server):
    subprocess.run(["promtool", "check", "metrics"], input=page(server), text=True, check=True)
    subprocess.run(["promtool", "check", "rules", RULES], check=True)


def test_the_rules_the_dashboard_and_the_manual_name_real_metrics(server):
    families = set(re.findall(r"^# TYPE (\w+)", page(server), re.MULTILINE))

    def named_in(text):
        names = re.findall(r"\b(?:tern|process)_\w+", text)
        return {re.sub("_(bucket|sum|count)$", "", name) for name in names}

    assert named_in(RULES.read_text() + DASHBOARD.read_text()) <= families
    assert named_in((ROOT / "docs" / "operations.md").read_text()) == families


def test_prometheus_scrapes_it_and_answers_the_dashboards_queries(server, tmp_path):
    job = {"job_name": "tern", "static_configs": [{"targets": [server.http_address]}]}
    config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    command = [
        "prometheus",
        f"--config.file={tmp_path / 'prometheus.yml'}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
        "--web.listen-address=127.0.0.1:0",
    ]
    log = tmp_path / "log"

    def query(expression):
        url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        with urllib.request.urlopen(url, timeout=PATIENCE_S) as reply:
            return json.load(reply)["data"]["result"]

    with log.open("w") as output, subprocess.Popen(command, stderr=output) as prometheus:
        try:
            wait_until(lambda: "Server is ready" in log.read_text(), "Prometheus")
            address = re.search(r'"Listening on" address=(\S+)', log.read_text())[1]
            wait_until(lambda: query("rate(tern_ready[1m])"), "two scrapes")
            (answer,) = query('sum(tern_requests_total{model="m",status="ok"})')
            assert int(answer["value"][1]) == sum(map(len, server.answers.values()))
            for expression in dashboard_queries():
                filled = re.sub(r"\$\w+", ".*", expression.replace("$__rate_interval", "1m"))
                assert query(filled), expression
        finally:
            prometheus.terminate()
