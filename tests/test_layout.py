"""Dependencies point one way, as docs/architecture.md draws them."""

import ast
import re

import pytest
from support import SOURCE

# Each of the engines' folders may include only those before it.
LIB_ORDER = (
    "base net slice pool port flow router napt balancer chain trace loadgen heap kvs partition a4"
).split()


def includes(folder):
    for path in [*(SOURCE / folder).rglob("*.cc"), *(SOURCE / folder).rglob("*.hh")]:
        for name in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE):
            yield path.relative_to(SOURCE), name


def home_of(name):
    """The top folder of the header that an #include names, if it is one of ours."""
    for top in ("lib", "elements", "tools", "trace-tools", "experiments"):
        if (SOURCE / top / name).is_file() or (SOURCE / name).is_file() and name.startswith(top):
            return top
    return None


def test_every_folder_of_engines_has_its_place():
    assert sorted(LIB_ORDER) == sorted(path.name for path in SOURCE.glob("lib/*") if path.is_dir())


@pytest.mark.parametrize("subject", LIB_ORDER)
def test_an_engine_includes_only_earlier_engines_and_never_click(subject):
    allowed = LIB_ORDER[: LIB_ORDER.index(subject) + 1]
    found = list(includes(f"lib/{subject}"))
    assert found
    for path, name in found:
        assert not name.startswith("click/"), path
        assert not home_of(name) or name.partition("/")[0] in allowed, f"{path} includes {name}"


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [("elements", []), ("tools", ["trace-tools"]), ("trace-tools", ["tools"])],
)
def test_the_hosts_include_only_engines_and_their_own_program(folder, allowed):
    for path, name in includes(folder):
        assert home_of(name) in (None, "lib", folder, *allowed), f"{path} includes {name}"


def imports(path):
    """The full names of the modules, and of the names in them, that a Python file imports."""
    package = path.relative_to(SOURCE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) + 1 - node.level]] if node.level else []
            for alias in node.names:
                yield ".".join([*base, *filter(None, [node.module]), alias.name])


def test_the_command_imports_no_definition_and_nothing_imports_a_command():
    paths = [*SOURCE.glob("cli/**/*.py"), *SOURCE.glob("experiments/**/*.py")]
    found = [(path, name) for path in paths for name in imports(path)]
    assert (SOURCE / "cli/commands/run.py", "cli.runner.Runner") in found
    for path, name in found:
        assert not name.startswith("cli.commands"), path
        assert not (name.startswith("experiments") and SOURCE / "cli" in path.parents), path


def test_no_click_graph_is_written_in_python():
    for path in [*SOURCE.glob("cli/**/*.py"), *SOURCE.glob("experiments/**/*.py")]:
        nodes = ast.walk(ast.parse(path.read_text()))
        texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
        assert not [text for text in texts if re.search(r"\S -> [A-Z]", str(text))], path
