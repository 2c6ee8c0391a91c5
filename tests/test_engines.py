"""The GoogleTest cases in unit/, one by one."""

import os

import pytest
from support import BUILD, DATA, execute

PROGRAM = BUILD / "obj/unit-tests"


def cases():
    suite = ""
    for line in execute(PROGRAM, "--gtest_list_tests").stdout.splitlines():
        if line.startswith(" "):
            yield suite + line.strip()
        else:
            suite = line


@pytest.mark.parametrize("case", list(cases()))
def test_engine(case, tmp_path):
    environment = os.environ | {"RUNTIME_DIRECTORY": str(tmp_path), "NEARSLICE_DATA": str(DATA)}
    done = execute(PROGRAM, f"--gtest_filter={case}", env=environment)
    assert "[  PASSED  ] 1 test." in done.stdout
