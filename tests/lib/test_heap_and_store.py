"""The allocator as an installed library, and the store in FastClick."""

import os
import re
from collections import Counter

import pytest
import scipy.stats
from support import (
    BUILD,
    SOURCE,
    bad_checksums,
    click_command,
    click_environment,
    execute,
    handler_values,
    nearslice,
    needs_click,
    needs_tshark,
    read_frames,
    write_frames,
)


@pytest.mark.parametrize(("language", "compiler"), [("c++", "g++"), ("c", "gcc")])
def test_the_manuals_examples_build_on_an_installed_library(language, compiler, tmp_path):
    execute("make", "install", f"prefix={tmp_path}", cwd=BUILD.parent)
    environment = os.environ | {
        "PKG_CONFIG_PATH": f"{tmp_path}/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{tmp_path}/lib",
    }
    flags = execute("pkg-config", "--cflags", "--libs", "nearslice", env=environment).stdout.split()
    manual = (SOURCE / "docs/memory.md").read_text()
    source = re.search(rf"```{re.escape(language)}\n(.*?)```", manual, re.DOTALL)[1]
    program = tmp_path / "example"
    execute(compiler, "-Wall", "-Werror", "-x", language, "-", *flags, "-o", program, input=source)
    assert "librte" not in execute("ldd", program, env=environment).stdout
    assert re.fullmatch(r"\d+ bytes placed\n", execute(program, env=environment).stdout)


@pytest.mark.parametrize("skew", [0, 0.99, 1])
def test_requests_follow_zipfs_law_and_the_mix(skew, tmp_path):
    options = ["--keys=50", "--packets=20000", f"--skew={skew}", "--gets=50", "--deletes=10"]
    nearslice("trace", "kvs", tmp_path / "trace", *options)
    payloads = [frame[42:] for frame in read_frames(tmp_path / "trace")]
    counts = sorted(Counter(payload[12:76] for payload in payloads).values(), reverse=True)
    expected = scipy.stats.zipfian.pmf(range(1, 51), skew, 50) * 20000
    assert scipy.stats.chisquare(counts, expected).pvalue > 0.001
    mix = Counter(payload[3] for payload in payloads)
    assert scipy.stats.chisquare([mix[1], mix[2], mix[3]], [10000, 8000, 2000]).pvalue > 0.001


@needs_click
@needs_tshark
@pytest.mark.parametrize("value_size", [64, 999])
def test_loadgen_drives_the_store_and_every_answer_is_right(value_size, trace, tmp_path):
    options = ["--keys=500", "--packets=5000", "--gets=80", "--deletes=2"]
    nearslice("trace", "kvs", tmp_path / "trace", *options, f"--value-size={value_size}")
    write_frames(tmp_path / "trace", read_frames(tmp_path / "trace") + read_frames(trace)[:70])
    configuration = f"""SliceInfo(SIMULATE 8); DPDKInfo(1023);
        gen :: LoadGen(trace, RATE max, LOOPS 3, STOP true, DRAIN 0) -> CheckFrame
        -> kvs :: SliceKVS(FILL 500, VALUE_SIZE {value_size}, PLACEMENT nearest, HOT_SIZE 64K)
        -> check :: KVSCheck(500, FILL 500, VALUE_SIZE {value_size})
        -> meter :: LatencyMeter(SOURCE gen, CAPTURE back);"""
    handlers = ["kvs.summary", "kvs.drop_reasons", "check.summary", "meter.summary"]
    command = click_command(configuration, *handlers)
    done = execute(*command, cwd=tmp_path, env=click_environment(tmp_path))
    store, drops, answers, meter = handler_values(done.stdout).values()
    assert answers == {"right": 15000, "wrong": 0, "refused": 0, "foreign": 0}
    assert drops == {"bad_request": 210}
    assert meter["samples"] == 15000
    assert store["hot_hits"] > 1000
    assert bad_checksums(tmp_path / "back") == 0


@needs_click
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("CAPACITY 0", "1 to 33554432 items"),
        ("VALUE_SIZE 2000", "up to 1024 bytes"),
        ("CAPACITY 5, FILL 6", "raise its capacity"),
        ("HOT_SIZE 9G", "out of range"),
        ("PLACEMENT near", "unknown placement"),
    ],
)
def test_a_bad_store_is_refused(arguments, cause, tmp_path):
    command = click_command(f"Idle -> SliceKVS({arguments}) -> Discard;")
    assert cause in execute(*command, env=click_environment(tmp_path), status=1).stderr
