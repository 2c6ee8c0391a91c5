"""The GoogleTest cases of this folder, one by one. Some run under sanitizers."""

import os

import pytest
from support import BUILD, DATA, execute


def cases():
    for program in (BUILD / f"obj/{name}-tests" for name in ("unit", "chain", "heap")):
        suite = ""
        for line in execute(program, "--gtest_list_tests").stdout.splitlines():
            if line.startswith(" "):
                yield pytest.param(program, suite + line.strip(), id=suite + line.strip())
            elif line.endswith("."):
                suite = line


@pytest.mark.parametrize(("program", "case"), list(cases()))
def test_engine(program, case, tmp_path):
    environment = os.environ | {"RUNTIME_DIRECTORY": str(tmp_path), "NEARSLICE_DATA": str(DATA)}
    done = execute(program, f"--gtest_filter={case}", env=environment)
    if "[  SKIPPED ]" in done.stdout:
        pytest.skip("no public data in ../shared/data")
    assert "[  PASSED  ] 1 test." in done.stdout
