"""What `make install` leaves, from this build, from a tarball and from a clone."""

import json
import os
import shutil

import pytest
from support import BUILD, CLICK_PREFIX, SLOW, SOURCE, examples, execute, needs_two_cpus

slow = pytest.mark.skipif(not SLOW, reason="it builds from clean: ./dev slow-test runs it")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    execute("make", "install", f"DESTDIR={stage}", "prefix=/opt/ns", cwd=BUILD.parent)
    assert [path.name for path in stage.glob("*/*")] == ["ns"]
    return stage / "opt/ns"


def check_the_main_job(prefix, trace, folder):
    options = [
        "--trace",
        trace,
        "--out=out",
        "--runs=1",
        "--loops=1",
        "--placement=stock",
        "--json",
    ]
    result = json.loads(execute(prefix / "bin/nearslice", "run", *options, cwd=folder).stdout)
    assert result["engine"] == ("click" if CLICK_PREFIX else "embedded")
    assert result["runs"][0]["sent"] == 2000


@needs_two_cpus
def test_a_staged_copy_runs_the_main_job(prefix, trace, tmp_path):
    check_the_main_job(prefix, trace, tmp_path)
    for name in ("include/nearslice/heap.h", "share/nearslice/conf/npf/latency.npf"):
        assert (prefix / name).is_file()


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("nearslice", "nearslice experiment"),
        ("nearslice-experiment", "--quick"),
        ("nearslice-trace-synth", "--imix"),
        *([("CacheDirector", "PLACEMENT")] if CLICK_PREFIX else []),
    ],
)
def test_man_shows_the_pages(page, words, prefix):
    done = execute("man", "--warnings", "-M", prefix / "share/man", page)
    assert words in done.stdout
    assert not done.stderr or page == "CacheDirector"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ex", "exec experiment"),
        ("experiment sl", "slice-capacity slice-speedup"),
        ("run --engine e", "embedded"),
        ("trace synth --im", "--imix"),
        ("metron de", "deploy"),
        ("run --trace c", "campus.pcap"),
    ],
)
def test_bash_completes(line, expected, prefix, tmp_path):
    (tmp_path / "campus.pcap").touch()
    script = f"""source {prefix}/share/bash-completion/completions/nearslice
        PATH={prefix}/bin:$PATH COMP_LINE="nearslice {line}"; COMP_POINT=${{#COMP_LINE}}
        _python_argcomplete nearslice; echo ${{COMPREPLY[@]}}"""
    assert sorted(execute("bash", "-c", script, cwd=tmp_path).stdout.split()) == expected.split()


def without_make_settings():
    return {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}


@slow
@needs_two_cpus
def test_a_copy_from_a_tarball_runs_without_its_source(trace, tmp_path):
    execute(SOURCE / "configure", "--without-dpdk", cwd=tmp_path)
    execute("make", "dist", cwd=tmp_path)
    (tarball,) = tmp_path.glob("*.tar.gz")
    (tmp_path / "source").mkdir()
    script = f"""tar -xf {tarball} --strip-components=1
        ./configure --prefix={tmp_path}/prefix --with-click={CLICK_PREFIX or "no"}
        make -j$(nproc) install"""
    execute("sh", "-ec", script, cwd=tmp_path / "source", env=without_make_settings(), timeout=1200)
    shutil.rmtree(tmp_path / "source")
    check_the_main_job(tmp_path / "prefix", trace, tmp_path)


@slow
@needs_two_cpus
@pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="this is no git checkout")
def test_the_readme_works_in_a_clone_and_its_copy_runs_without_it(trace, tmp_path):
    execute("git", "clone", SOURCE.as_uri(), tmp_path / "clone")
    first, _, with_click = examples("README.md")
    script = first.replace("./dev test", "./dev test -k test_routes") + with_click
    script = script.replace("sudo make install", f"make install prefix={tmp_path}/prefix")
    environment = without_make_settings() | {"NEARSLICE_SLOW": ""}
    done = execute("bash", "-ec", script, cwd=tmp_path / "clone", env=environment, timeout=1800)
    assert "Against stock, with" in done.stdout
    shutil.rmtree(tmp_path / "clone")
    check_the_main_job(tmp_path / "prefix", trace, tmp_path)
