"""What `meson install` gives: the program, the library for embedders, and plug-ins built on it."""

import json
import os
import re
import shlex

import numpy as np
import onnx
import pytest
from conformance.tflite.graphs import Graph
from e2e.server import FREE_PORTS, Server
from support import ROOT, RefusedError, output_of, run_model, tern

BUNDLED = ROOT / "config" / "bundled"
HERE = ROOT / "tests" / "packaging"
# The headers of release 0.1.0, as they were.
RELEASED = f"-I{HERE}/released"
SAMPLE = (ROOT / "backends" / "sample" / "sample.c").read_text()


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


def build_plugin(root, path, source=SAMPLE, headers=()):
    path.with_suffix(".c").write_text(source)
    compile_against(root, *headers, "-shared", "-fPIC", path.with_suffix(".c"), "-lm", "-o", path)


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


def test_the_manuals_links_hold_where_it_is_installed(root):
    pages = list((root / "usr/local/share/doc/tern").rglob("*.md"))
    assert len(pages) > 30
    for page in pages:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            if link != "LICENSE" and not link.endswith((".c", ".h", ".py")):
                assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_package_recommends_each_library_that_loads_on_first_use():
    folders = ("api", "backends", "daemon", "parsers", "runtime")
    sources = "".join(p.read_text() for folder in folders for p in (ROOT / folder).rglob("*.c"))
    named = re.findall(r'"lib[\w-]+\.so\.\d+",\s+(?:\.package = )?"([\w-]+)', sources)
    control = (ROOT / "debian" / "control").read_text()
    recommended = re.findall(r"[\w-]+", re.search(r"Recommends:\n((?: .*\n)+)", control)[1])
    assert len(set(named)) >= 7
    assert {*named, "espeak-ng"} <= set(recommended)


def test_completion(root):
    script = (
        f"source {root}/usr/local/share/bash-completion/completions/tern;"
        f"COMP_WORDS=(tern bench --pro); COMP_CWORD=2; _tern {root}/usr/local/bin/tern;"
        'echo "${COMPREPLY[@]}"'
    )
    assert output_of("bash", "-c", script) == "--profile\n"


def check_example(program):
    printed = output_of(program, BUNDLED / "model.onnx")
    (expected,) = run_model(BUNDLED / "model.onnx", [np.zeros((1, 1, 28, 28), np.uint8)])
    np.testing.assert_allclose(np.array(printed.split(), float), expected[0], rtol=1e-4)


@pytest.mark.parametrize("headers", [[], [RELEASED]], ids=["current", "released"])
def test_a_short_program_runs_a_model(root, tmp_path, headers):
    compile_against(root, *headers, HERE / "example.c", "-o", tmp_path / "example", libs=True)
    check_example(tmp_path / "example")


@pytest.mark.parametrize("target", ["tern", "static"])
def test_cmake_finds_the_library(root, tmp_path, target):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(example C)\n"
        f"find_package(tern 0.1 REQUIRED)\nadd_executable(example {HERE / 'example.c'})\n"
        f"target_link_libraries(example tern::{target})\n"
    )
    prefix = f"-DCMAKE_PREFIX_PATH={root}/usr/local"
    output_of("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path, prefix)
    output_of("cmake", "--build", tmp_path)
    check_example(tmp_path / "example")
    assert ("libtern" in output_of("readelf", "-d", tmp_path / "example")) == (target == "tern")


def test_the_classifier_built_in_code_agrees_with_its_file(root, tmp_path):
    graph = onnx.load(BUNDLED / "model.onnx").graph
    tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = [node for node in graph.node if node.op_type in ("Conv", "Gemm")]
    weights = [tensors[name].tobytes() for node in layers for name in node.input[1:]]
    boot = np.array(json.loads((BUNDLED / "request.json").read_text())["instances"], np.uint8)
    pictures = np.concatenate([boot, boot[..., ::-1], 255 - boot])
    (tmp_path / "weights").write_bytes(b"".join(weights))
    (tmp_path / "pictures").write_bytes(pictures.tobytes())

    compile_against(root, HERE / "classifier.c", "-o", tmp_path / "classifier", libs=True)
    printed = output_of("./classifier", "weights", "pictures", cwd=tmp_path)
    (expected,) = run_model(BUNDLED / "model.onnx", [pictures])
    np.testing.assert_allclose(np.array(printed.split(), float), expected.ravel(), rtol=1e-4)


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


@pytest.mark.parametrize(
    ("headers", "cast"),
    [([], "and sin, not cast"), ([RELEASED], "interface version 1 does not offer this cast")],
    ids=["current", "released"],
)
def test_the_sample_plugin_serves_a_custom_operator(root, tmp_path, headers, cast):
    model = tmp_path / "custom.tflite"
    model.write_bytes(custom_model())
    build_plugin(root, tmp_path / "sample.so", headers=headers)
    flags = ["--backend-path", tmp_path, "--backends", "sample,cpu,ref", "--stand-ins"]
    x = np.array([[-3, -1, 0, 2]], np.float32)

    with Server(model, *flags) as server:
        expected = np.exp((x + 1) / (1 + 2 * np.abs(x + 1)))
        np.testing.assert_allclose(server.predict("custom", x.tolist()), expected, rtol=1e-5)
    (plan,) = json.loads(tern("inspect", model, "--json", *flags).stdout)["plans"]
    places = [(step["backend"], len(step["nodes"])) for step in plan["steps"]]
    assert places == [("cpu", 1), ("sample", 0), ("sample", 2), ("sample", 0), ("cpu", 1)]

    shown = tern("inspect", BUNDLED / "model.onnx", *flags).stdout
    assert cast in shown
    assert "not conv stride=2,2 dilation=1,1 pad_before=1,1 pad_after=1,1 groups=1" in shown
    assert "conv: stride=2,2 pad_before=1,1 pad_after=1,1 activation=clamp" in shown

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
