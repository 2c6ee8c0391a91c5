"""configure and make install."""

import json

import pytest
from support import BUILD, SOURCE, execute, needs_two_cpus

FEATURES = {
    "HAVE_DPDK": "DPDK (",
    "HAVE_BATCH": "batching (",
    "HAVE_USER_MULTITHREAD": "threads (",
    "HAVE_DYNAMIC_LINKING": "dynamic linking (",
    "HAVE_ZEROCOPY": "zero copy (",
}


@pytest.mark.parametrize("missing", [["HAVE_DYNAMIC_LINKING"], ["HAVE_DPDK", "HAVE_BATCH"]])
def test_configure_names_what_a_fastclick_lacks(missing, tmp_path):
    header = "".join(f"#define {macro} 1\n" for macro in FEATURES if macro not in missing)
    files = {"bin/click": "", "share/click/pkg-config.mk": "", "include/click/config.h": header}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    done = execute(SOURCE / "configure", f"--with-click={tmp_path}", cwd=tmp_path, status=1)
    assert [macro for macro, name in FEATURES.items() if name in done.stderr] == missing


def test_configure_names_a_prefix_with_no_fastclick(tmp_path):
    done = execute(SOURCE / "configure", f"--with-click={tmp_path}", cwd=tmp_path, status=1)
    assert "bin/click is missing" in done.stderr


@needs_two_cpus
def test_an_installed_copy_runs_the_main_job(trace, tmp_path):
    execute("make", "install", f"DESTDIR={tmp_path}", "prefix=/opt/ns", cwd=BUILD.parent)
    options = [
        "--trace",
        trace,
        "--out=out",
        "--runs=1",
        "--loops=1",
        "--placement=stock",
        "--json",
    ]
    done = execute(tmp_path / "opt/ns/bin/nearslice", "run", *options, cwd=tmp_path)
    assert json.loads(done.stdout)["runs"][0]["sent"] == 2000
