"""The .clicktest files in this folder, in real FastClick."""

import os
import re
from pathlib import Path

import pytest
from support import BUILD, CLICK_PREFIX, CPUS, SOURCE, execute, needs_click

FOLDER = SOURCE / "tests/elements"


@needs_click
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.clicktest")), ids=lambda path: path.stem)
def test_clicktest(path, tmp_path):
    environment = os.environ | {
        "PATH": f"{FOLDER}:{BUILD}/bin:{CLICK_PREFIX}/bin:{os.environ['PATH']}",
        "CLICKPATH": f"{BUILD}/lib:",
        "CONF": str(SOURCE / "conf"),
        "CPUS": " ".join(map(str, CPUS)),
    }
    done = execute(f"{CLICK_PREFIX}/bin/clicktest", "-V", path, env=environment, cwd=tmp_path)
    if "missing requirement" in done.stderr:
        pytest.skip(done.stderr.strip())
    assert "Success" in done.stderr


@needs_click
def test_no_element_has_the_name_of_one_of_fastclicks():
    """Click would use its own in silence."""
    stock = Path(CLICK_PREFIX, "share/click/elementmap.xml").read_text()
    sources = "".join(path.read_text() for path in SOURCE.glob("elements/*.cc"))
    ours = set(re.findall(r"EXPORT_ELEMENT\((\w+)", sources))
    assert "CacheDirector" in ours
    assert not ours & set(re.findall(r'<entry name="(\w+)"', stock))
