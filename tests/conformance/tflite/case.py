"""The register of operator cases. Each is a function that fills a Graph and returns its outputs."""

from collections.abc import Callable
from dataclasses import dataclass

FLOAT = ("float32",)
BYTES = ("int8", "uint8")
SIGNED = ("float32", "int8", "int16")
REAL = ("float32", "int8", "uint8", "int16")
ANY = (*REAL, "int32", "int64")


@dataclass
class Case:
    operator: str
    build: Callable
    kind: str
    # How many steps a quantised result may be from LiteRT's: on `ref`, and on other backends.
    ref_steps: int = 1
    steps: int = 1
    # For 16-bit kernels that LiteRT approximates, or inputs that it quantises on the fly: the
    # error allowed, as a share of the largest output.
    peer_error: float = 0
    # Where LiteRT rounds twice. Another case then bounds the mean error against the exact result.
    peer_is_biased: bool = False
    resolver: str = "BUILTIN_REF"
    seeds: int = 2

    @property
    def name(self):
        return f"{self.operator}-{self.build.__name__}-{self.kind}"


CASES = []


def case(operators, kinds=FLOAT, **settings):
    """Registers a function, called as (graph, operator), for each operator named and each kind."""

    def register(build):
        for operator in operators.split():
            CASES.extend(Case(operator, build, kind, **settings) for kind in kinds)
        return build

    return register


def exact_case(operators, kinds=ANY, **settings):
    """For operators that move or pick numbers, and so agree exactly on every backend."""
    settings.setdefault("seeds", 1 if len(kinds) > 2 else 2)
    return case(operators, kinds, ref_steps=0, steps=0, **settings)
