"""What was built against the first release's headers, in released/, runs on today's library."""

import json
import re

import numpy as np
from conformance.tflite.graphs import Graph
from support import ROOT, output_of, tern

RELEASED = ROOT / "tests/packaging/released"
HEADERS = "".join(path.read_text() for path in sorted(RELEASED.glob("tern/*.h")))
CODE = re.sub(r"/\*.*?\*/", "", HEADERS, flags=re.DOTALL)
LIBRARY = (f"-L{ROOT / 'build'}", f"-Wl,-rpath,{ROOT / 'build'}", "-ltern")


def chain_model():
    g = Graph("float32", 0)
    x, signed, leaked, y = (
        g.parameter("float32", (1, 4)),
        *(g.tensor("float32", (1, 4)) for _ in range(3)),
    )
    g.op("Softsign", [x], [signed])
    g.op("LEAKY_RELU", [signed], [leaked], options="LeakyRelu", alpha=0.25)
    g.op("EXP", [leaked], [y])
    g.returns([y])
    return g.serialise()


def test_a_released_program_and_plugin_run(tmp_path):
    model, program = tmp_path / "chain.tflite", tmp_path / "program"
    model.write_bytes(chain_model())
    cc = ("cc", f"-I{RELEASED}")
    output_of(*cc, "-shared", "-fPIC", RELEASED / "plugin.c", "-o", tmp_path / "plugin.so")
    output_of(*cc, RELEASED / "program.c", *LIBRARY, "-o", program)
    assert "[libtern.so.0]" in output_of("readelf", "-d", program)

    printed = np.array(output_of(program, model, tmp_path).split(), float)
    np.testing.assert_allclose(printed, np.exp([-3 / 16, -1 / 8, 0, 2 / 3] * 2), rtol=1e-5)
    flags = ["--backend-path", tmp_path, "--backends", "released,cpu,ref", "--stand-ins"]
    (plan,) = json.loads(tern("inspect", model, "--json", *flags).stdout)["plans"]
    assert [len(step["nodes"]) for step in plan["steps"] if step["backend"] == "released"] == [2]


def released_numbers():
    """C expressions for all that a compiler has taken from the released headers."""
    numbers = ["TERN_MAX_RANK", "sizeof(tern_error)", "sizeof(tern_handle)"]
    for body in re.findall(r"typedef enum \{(.*?)\}", CODE, re.DOTALL):
        numbers += re.findall(r"\w+", body)
    for body, struct in re.findall(r"typedef struct \{(.*?)\} (\w+);", CODE, re.DOTALL):
        for field in body.split(";")[:-1]:
            name = re.search(r"\(\*(\w+)\)|(\w+)(?:\[\d+\])?$", field)
            name = name[1] or name[2]
            numbers += [f"offsetof({struct}, {name})", f"sizeof((({struct} *)0)->{name})"]
    return numbers


def test_released_enums_fields_and_functions_are_unchanged(tmp_path):
    numbers = released_numbers()
    functions = re.findall(r"^TERN_API ([^;]*?(\w+)\([^;]*;)", CODE, re.MULTILINE)
    assert len(numbers) > 100
    assert len(functions) > 40
    source = tmp_path / "numbers.c"
    source.write_text(
        "#include <stdio.h>\n#include <tern/plugin.h>\n"
        + "".join(f"{prototype}\n" for prototype, _ in functions)
        + "".join(f"void *has_{name} = {name};\n" for _, name in functions if "plugin" not in name)
        + "int main(void) {\n"
        + "".join(f'printf("{number} %ld\\n", (long){number});\n' for number in numbers)
        + "}\n"
    )
    printed = []
    for headers in (RELEASED, ROOT / "runtime/include"):
        output_of("cc", f"-I{headers}", source, *LIBRARY, "-o", tmp_path / "numbers")
        printed.append(output_of(tmp_path / "numbers").splitlines())
    assert printed[1] == printed[0]
