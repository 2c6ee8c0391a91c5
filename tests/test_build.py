"""What configure says of a FastClick that will not do."""

import pytest
from support import SOURCE, execute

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
