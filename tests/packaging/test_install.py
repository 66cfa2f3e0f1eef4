"""What `meson install` gives: the program, the library for embedders, and plug-ins built on it."""

import json
import os
import re
import shlex
import subprocess

import numpy as np
import pytest
from conformance.tflite.graphs import Graph
from e2e.server import FREE_PORTS, Server
from support import ROOT, RefusedError, run_model, tern

BUNDLED = ROOT / "config" / "bundled"
SAMPLE = (ROOT / "backends" / "sample" / "sample.c").read_text()


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def install(root):
    output_of("meson", "install", "-C", ROOT / "build", "--no-rebuild", "--destdir", root)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    install(folder)
    return folder


def compile_against(root, *arguments, libs=False):
    (package,) = root.rglob("tern.pc")
    env = {**os.environ, "PKG_CONFIG_PATH": package.parent, "PKG_CONFIG_SYSROOT_DIR": root}
    flags = output_of("pkg-config", "--cflags", *["--libs"] * libs, "tern", env=env)
    output_of("cc", *arguments, *shlex.split(flags), f"-Wl,-rpath,{package.parent.parent}")


def build_plugin(root, path, source=SAMPLE):
    path.with_suffix(".c").write_text(source)
    compile_against(root, "-shared", "-fPIC", path.with_suffix(".c"), "-lm", "-o", path)


def test_everything_is_installed_and_settings_are_kept(tmp_path):
    settings = tmp_path / "etc/tern/tern.json"
    install(tmp_path)
    names = {path.name for path in tmp_path.rglob("*")}
    assert {"tern.1", "plugin.h", "libtern.so.0", "tern.socket", "tern.conf"} <= names
    assert "/usr/local/bin/tern serve" in next(tmp_path.rglob("tern.service")).read_text()
    assert json.loads(settings.read_text())["models"] == ["/var/lib/tern/models"]
    settings.write_text("{}")
    install(tmp_path)
    assert settings.read_text() == "{}"


def test_the_installed_program_serves(root):
    request = json.loads((BUNDLED / "request.json").read_text())
    with Server(command=[root / "usr/local/bin/tern", "serve", *FREE_PORTS]) as server:
        assert np.argmax(server.predict("fashion-mnist", request["instances"])) == 9


def test_completion(root):
    script = (
        f"source {root}/usr/local/share/bash-completion/completions/tern;"
        f"COMP_WORDS=(tern bench --pro); COMP_CWORD=2; _tern {root}/usr/local/bin/tern;"
        'echo "${COMPREPLY[@]}"'
    )
    assert output_of("bash", "-c", script) == "--profile\n"


def test_a_short_program_runs_a_model(root, tmp_path):
    compile_against(root, ROOT / "tests/packaging/example.c", "-o", tmp_path / "example", libs=True)
    printed = output_of(tmp_path / "example", BUNDLED / "model.onnx")
    (expected,) = run_model(BUNDLED / "model.onnx", [np.zeros((1, 1, 28, 28), np.uint8)])
    np.testing.assert_allclose(np.array(printed.split(), float), expected[0], rtol=1e-4)


def custom_model():
    """exp(Softsign(Softsign(x + 1))), where Softsign is a custom operator."""
    g = Graph("float32", 0)

    def step(name, inputs, **more):
        result = g.tensor("float32", (1, 4))
        g.op(name, inputs, [result], **more)
        return result

    x = step("ADD", [g.parameter("float32", (1, 4)), g.const([1], "float32")], options="Add")
    for _ in range(2):
        x = step("Softsign", [x])
    g.returns([step("EXP", [x])])
    return g.serialise()


def test_the_sample_plugin_serves_a_custom_operator(root, tmp_path):
    model = tmp_path / "custom.tflite"
    model.write_bytes(custom_model())
    build_plugin(root, tmp_path / "sample.so")
    flags = ["--backend-path", tmp_path, "--backends", "sample,cpu,ref", "--stand-ins"]
    x = np.array([[-3, -1, 0, 2]], np.float32)

    with Server(model, *flags) as server:
        expected = np.exp((x + 1) / (1 + 2 * np.abs(x + 1)))
        np.testing.assert_allclose(server.predict("custom", x.tolist()), expected, rtol=1e-5)
    (plan,) = json.loads(tern("inspect", model, "--json", *flags).stdout)["plans"]
    places = [(step["backend"], len(step["nodes"])) for step in plan["steps"]]
    assert places == [("cpu", 1), ("sample", 0), ("sample", 2), ("sample", 0), ("cpu", 1)]

    with pytest.raises(RefusedError, match="no backend runs the operator 'Softsign'"):
        run_model(model, [x], "--stand-ins")
    assert "unclaimed Softsign" in re.sub(" +", " ", tern("inspect", model, "--stand-ins").stdout)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".version = TERN_PLUGIN_VERSION", ".version = 99", "interface version 99"),
        ("tern_plugin_entry", "something_else", "does not export tern_plugin_entry"),
        ('.name = "sample"', '.name = "cpu"', "already a backend called 'cpu'"),
        (".run = run_program,", "", "lacks supports, compile, run or destroy"),
    ],
)
def test_a_bad_plugin_is_skipped_with_a_message(root, tmp_path, old, new, message):
    build_plugin(root, tmp_path / "bad.so", SAMPLE.replace(old, new))
    (tmp_path / "text.so").write_text("not a library")
    result = tern("inspect", BUNDLED / "model.onnx", "--backend-path", tmp_path)
    assert result.returncode == 0
    assert re.search(f"bad.so is skipped: .*{message}", result.stderr)
    assert "text.so is skipped" in result.stderr
