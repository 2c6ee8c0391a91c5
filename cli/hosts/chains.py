"""The chains that a job compares: built-in ones, and users' files.

FastClick first loads each chain alone, so that its errors name the file's own lines. It gives the
chain back as a flat graph with every parameter filled in. Such graphs cannot clash, and so any
number of them can share a router.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import Json, installation, machine
from ..errors import CommandError, InputError
from ..process import native_text
from . import drops, fastclick

ROUTER = "router-napt-lb"
BUILT_IN = {"forward": "forwarding", ROUTER: ROUTER}  # how each one's files in conf/ are named

_MAX_BYTES = 16 << 20
_COMPOUND = re.compile(r"\{[^{}]*\}")
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/""", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?([A-Za-z]\w*)")


@dataclass(frozen=True)
class Chain:
    name: str
    parameters: Json = field(default_factory=dict)  # the user's
    graph: str = ""  # flat, from `input` to `output`; empty in the embedded host
    counters: drops.Handlers = field(default_factory=dict)
    stopwatches: Mapping[str, str] = field(default_factory=dict)  # the element that each one times

    def definition(self, class_name: str) -> str:
        return f"elementclass {class_name} {{\n{self.graph}\n}}"

    def with_stopwatches(self) -> "Chain":
        """The same chain with a Stopwatch on each connection, which FastClick lists last."""
        declarations, _, connections = self.graph.rstrip().rpartition("\n\n")
        timed: dict[str, str] = {}

        def watched(connection: re.Match[str]) -> str:
            timed[name := f"stopwatch@{len(timed)}"] = connection[1].removeprefix("chain/")
            return f"-> {name} :: Stopwatch {connection[0]}"

        connections = re.sub(r"-> (?:\[\d+\] )?([^\s;]+)", watched, connections)
        own = {name: element for name, element in timed.items() if element != "output"}
        return replace(self, graph=f"{declarations}\n\n{connections}", stopwatches=own)


def built_in_file(name: str) -> Path:
    return installation.CONF / f"parts/{BUILT_IN[name]}-chain.click"


def router_parameters(chosen: Json | None = None) -> Json:
    """Router-NAPT-LB's parameters. The native programs have no copy, and are given these."""
    defined = fastclick.parameters_in(fastclick.source(built_in_file(ROUTER))) | (chosen or {})
    return {name.lower(): value for name, value in defined.items() if name != "ROUTES"}


def routes_arguments(routes: object, chosen: Json | None = None) -> Json:
    """Tells a native program to read a routes file, or without one to generate the chain's."""
    return {"routes": routes, "route_count": router_parameters(chosen)["route_count"]}


def _read(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} is no chain: give a chain file, or {' or '.join(BUILT_IN)}")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over the limit of 16 MiB: check that it is a chain file")
    data = path.read_bytes()
    return "\n".join(data.decode(json.detect_encoding(data), "surrogateescape").splitlines())


def _code(text: str) -> str:
    """A configuration without its comments."""
    return _STRING_OR_COMMENT.sub(r"\1", text)


def _variables(path: Path, depth: int = 0) -> set[str]:
    """The names of the parameters that a file and its libraries use."""
    text = _code(_read(path))
    libraries = (path.parent / name for name in re.findall(r'library\s+"?([^\s",)]+)', text))
    nested = (_variables(one, depth + 1) for one in libraries if one.is_file() and depth < 8)
    return set(_VARIABLE.findall(text)).union(*nested)


def _in_users_terms(message: str, path: Path, code: str, parameters: Json) -> str:
    """Rewrites FastClick's complaint without our stand-ins, and names unset parameters."""
    message = re.sub(r"^.*/chain-ends\.click:\d+", lambda _: str(path), message, flags=re.MULTILINE)
    message = re.sub(r"\b(input|output) :: (InfiniteSource|LatencyMeter)", r"\1", message)
    declarations = " ".join(re.findall(r"define\s*\([^;]*|[{|][^{};]*\|", code))
    unset = set(_VARIABLE.findall(code)) - set(_VARIABLE.findall(declarations)) - set(parameters)
    hints = (
        f"If ${name} is a parameter, give it with --set {name}=VALUE." for name in sorted(unset)
    )
    return "\n".join([message, *hints])


def flatten(name: str, path: Path, parameters: Json) -> Chain:
    """`parameters` are given as FastClick is to read them."""
    text = _read(path)
    code = _code(text)
    outermost = code
    while _COMPOUND.search(outermost):
        outermost = _COMPOUND.sub("", outermost)
    is_bare = re.search(r"\binput\b", outermost)
    if not is_bare and not re.search(r"\b(Chain|library)\b", code):
        raise InputError(f"{path} has no chain: define elementclass Chain, or join input to output")
    statements = [
        fastclick.library("parts/chain-ends.click"),
        f"# 1 {fastclick.quoted(path)}",
        text,
        "" if is_bare else f"# 1 {fastclick.quoted(path)}\n; input -> chain :: Chain -> output;",
    ]
    router = fastclick.Router(
        statements, parameters, [machine.last_cpu()], environment=fastclick.ZEROED_HEAP
    )
    try:
        flat, elements = router.inspect()
    except CommandError as error:
        said = _in_users_terms(str(error), path, code, parameters)
        raise InputError(f"chain {name} does not load. {said}") from None
    graph = re.sub(r"^(input|output) :: .*;$", "", flat, count=2, flags=re.MULTILINE)
    return Chain(name, {}, graph, drops.counters_of(elements))


def load(
    names: Sequence[str],
    settings: Json,
    routes: Path | None,
    engine: str,
    sizes: Mapping[str, str] = {},
) -> list[Chain]:
    """Checks each chain, and gives it those of `settings` that it has a parameter for.

    Router-NAPT-LB also gets `sizes`, unless `settings` say otherwise.
    """
    chains: list[Chain] = []
    known: set[str] = set()
    for given_name in names:
        built_in = given_name.lower() in BUILT_IN
        name = given_name.lower() if built_in else given_name
        path = built_in_file(name) if built_in else Path(name)
        variables = _variables(path) - ({"ROUTES"} if built_in else set())
        spelling = {one.upper(): one for one in variables} | {one: one for one in variables}
        own = {
            variable: value
            for given, value in settings.items()
            if (variable := spelling.get(given) or spelling.get(given.upper()))
        }
        known |= spelling.keys()
        if name == ROUTER:
            own = {**sizes, **own}
            native_text("check-chain", router_parameters(own))
        if repeats := sum(chain.name.partition(" #")[0] == name for chain in chains):
            if engine != "click":
                raise InputError(f"the chain {name} is given twice: the control already repeats it")
            name = f"{name} #{repeats + 1}"
        if engine == "click":
            arguments: Json = {one: fastclick.as_argument(value) for one, value in own.items()}
            flat = flatten(name, path, {"ROUTES": routes} | arguments)
            chains.append(replace(flat, parameters=own))
        elif built_in:
            chains.append(Chain(name, own))
        else:
            raise InputError(f"the chain file {path} needs FastClick: install it and build again")
    if unused := [name for name in settings if name.upper() not in known]:
        listed = ", ".join(sorted({name.upper() for name in known})) or "none"
        raise InputError(f"cannot set {unused[0]}: the parameters of the chain are {listed}")
    return chains
