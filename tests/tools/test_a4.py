"""`nearslice a4`: its file, its loop on a fake server, and its model against real measurements."""

import json
import os
import re
from statistics import median

import pytest
import scipy.stats
from fake_server import DISK, NIC, put
from namespaces import wait_until
from support import COMMAND, CPUS, DATA, SOURCE, nearslice, needs_data, needs_two_cpus

DEFINITION = SOURCE / "conf/a4.toml"

# The fake's counters all run at one speed, so every rate is a half.
CONFIG = f"""[a4]
sample_interval = 0.005
[[workload]]
name = "net"
priority = "high"
cores = {CPUS[0]}
io = "network"
devices = "{NIC}"
[[workload]]
name = "disk"
priority = "high"
pid_file = "disk.pid"
io = "storage"
devices = ["{DISK}"]
[[workload]]
name = "batch"
priority = "low"
cores = [{CPUS[-1]}]
"""


@pytest.fixture
def busy(server, tmp_path):
    (tmp_path / "a4.toml").write_text(CONFIG)
    server.disk = server.start("sh", "-c", "while :; do :; done")
    put(tmp_path / "disk.pid", server.disk.pid)
    return server.mount()


def simulate(folder, config, *options):
    (folder / "a4.toml").write_text(config)
    log = nearslice("a4", "a4.toml", "--simulate", "--record=samples", *options, cwd=folder).stdout
    return log, [json.loads(line) for line in (folder / "samples").read_text().splitlines()[1:]]


def rate(samples, part, rest):
    return sum(one[part] for one in samples) / sum(one[part] + one[rest] for one in samples)


@needs_two_cpus
def test_the_daemon_follows_workloads_and_restores_all(busy, tmp_path):
    before = busy.snapshot()
    daemon = busy.start(COMMAND, "a4", "a4.toml", cwd=tmp_path)

    def wait_for(text):
        while text not in (line := daemon.stdout.readline()):
            assert line, daemon.stderr.read()

    wait_for("net 0x7ff, disk 0x4 without DCA, batch 0x1fc")
    state, tasks, register = busy.snapshot()
    assert register == b"\x11\x11"
    assert f"{busy.disk.pid}\n" in tasks.values()
    assert [cpus for name, (_, cpus) in state.items() if name[-2:] in ("-0", "-2")] == [
        [str(CPUS[0])],
        [str(CPUS[-1])],
    ]
    busy.disk.kill()
    wait_for("disk has ended")
    wait_until(lambda: busy.snapshot()[2] == before[2], "DDIO")
    daemon.terminate()
    daemon.communicate()
    assert (daemon.returncode, busy.snapshot()) == (0, before)


@needs_two_cpus
def test_killing_the_daemon_at_any_change_leaves_what_the_next_start_restores(busy, tmp_path):
    before = busy.snapshot()
    command = ["a4", "a4.toml", "--steps=8"]
    busy.run(*command, cwd=tmp_path)
    changes = len(busy.changes())
    assert changes > 15
    for fatal in range(1, changes + 1):
        put(busy.resctrl / ".kill", fatal)
        daemon = busy.start(COMMAND, *command, cwd=tmp_path)
        assert daemon.wait() in (-9, 0)
        put(busy.resctrl / ".kill", 0)
        busy.run("a4", "a4.toml", "--steps=1", "--stage=default", cwd=tmp_path)
        assert (busy.snapshot(), list(busy.state.iterdir())) == (before, [])


@needs_two_cpus
@pytest.mark.parametrize("obstacle", ["a NIC", "Ice Lake", "a dry run"])
def test_ddio_is_left_alone(busy, obstacle, tmp_path):
    if obstacle == "a NIC":
        busy.add_device("0000:5f:00.0", busy.disk_port.name, 0x020000)
    if obstacle == "Ice Lake":
        put(busy.disk_port / "device", "0x347a")
    os.utime(busy.disk_port / "config", (0, 0))
    dry = obstacle == "a dry run"
    done = busy.run("a4", "a4.toml", "--steps=20", *["--dry-run"] * dry, cwd=tmp_path)
    assert (busy.disk_port / "config").stat().st_mtime == 0
    if dry:
        assert "would turn DDIO off" in done.stdout
        assert not busy.changes()
    else:
        assert "disk will keep DCA" in done.stderr
        assert "cannot lose DCA" in done.stdout


@needs_two_cpus
@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("0.005", "0", 2, "give a number from"),
        ("0.005", "", 2, "not TOML"),
        ("sample_interval", "dca_ways = 5 #", 2, "not adjacent"),
        ("sample_interval", "inclusive_ways = 8 #", 1, "fewer than 2"),
        ('"high"', '"urgent"', 5, "one of low, high"),
        ("cores = [", "corse = [", 18, "'corse' is unknown"),
        (f"[{CPUS[-1]}]", f"[{CPUS[0]}]", 15, "line 3"),
        (f"[{CPUS[-1]}]", "[99]", 15, "CPU 99"),
        (DISK, "0000:99:00.0", 9, "no PCI device"),
        ('name = "disk"', "", 9, "needs a name"),
    ],
)
def test_a_bad_file_is_refused_by_line_before_any_change(busy, old, new, line, cause, tmp_path):
    (tmp_path / "a4.toml").write_text(CONFIG.replace(old, new, 1))
    message = busy.run("a4", "a4.toml", cwd=tmp_path, status=2).stderr
    assert re.fullmatch(f"nearslice: a4.toml, line {line}: .*{cause}.*\n", message)
    assert not busy.changes()


def test_a_replay_makes_the_recorded_decisions(tmp_path):
    typed = "\ufeff" + DEFINITION.read_text().replace('priority = "high"', ' Priority = "HIGH" ')
    log, samples = simulate(tmp_path, typed.replace("\n", "\r\n"), "--steps=40")
    replayed = nearslice("a4", DEFINITION, "--replay", tmp_path / "samples").stdout
    assert log.partition("\n")[2] == replayed
    assert "storage loses DCA" in log
    assert "streaming is an antagonist" in log
    assert samples[-1]["settled"]
    first_format = SOURCE / "tests/formats/a4-samples-1.jsonl"
    assert "storage loses DCA" in nearslice("a4", DEFINITION, "--replay", first_format).stdout


def measured(name):
    rows = (line.split() for line in (DATA / "rdt/ddio-bench" / name).read_text().splitlines())
    return {row[0]: median(map(float, row[1:])) for row in rows}


def forwarder(descriptors, settings="", stream="touched = 6"):
    """Of 1,024 bytes each, of which it reads the first line."""
    return f"""a4 = {{ stage = "isolate"{settings} }}
        [[workload]]
        name = "net"\npriority = "high"\ncores = 0\nio = "network"\ndevices = "any"
        simulate = {{ size = "{descriptors}K", {stream} }}\n"""


@needs_data
@pytest.mark.parametrize("sweep", ["ways", "descriptors"])
def test_the_models_write_hit_rate_follows_real_measurements(sweep, tmp_path):
    name = "ddio-tune/ItoM" if sweep == "ways" else "pktsize-desc/1024ItoM"
    real = {int(x): y for x, y in measured(f"{name}-HIT-RATE.csv").items()}
    modelled = []
    for x in real:
        dca = f", dca_ways = {2**x - 1 << 11 - x}" if sweep == "ways" else ""
        _, samples = simulate(tmp_path, forwarder(4096 if dca else x, dca), "--steps=2")
        modelled.append(100 * rate(samples[1:], "dca_hits", "dca_misses"))
    assert scipy.stats.pearsonr(modelled, list(real.values()))[0] > 0.95
    assert modelled == pytest.approx(list(real.values()), abs=15)


@needs_data
def test_a_cache_hog_hurts_a_forwarder_in_the_same_ways_as_it_was_measured_to(tmp_path):
    hog = '[[workload]]\nname = "hog"\npriority = "low"\ncores = 1\n'
    hog += 'simulate = { size = "64M", rate = 10 }'
    config = forwarder(1024, stream='touched = 100, state = "2M"') + hog
    real, modelled = {}, {}
    for mask in ("0x003", "0x00c", "0x018", "0x030", "0x0c0"):
        real[mask] = measured(f"splash/{mask}LLCMISSES-sum-C2.csv")["parsec_native"]
        _, samples = simulate(
            tmp_path, config, "--steps=3", "--ways=net=0x0c0", f"--ways=hog={mask}"
        )
        modelled[mask] = samples[-1]["workloads"]["net"]["llc_misses"]

    def hurtful(misses):
        return [mask for mask, count in misses.items() if count > 2 * misses["0x018"]]

    assert hurtful(modelled) == hurtful(real) == ["0x003", "0x0c0"]


@needs_two_cpus
def test_the_experiment_runs_a_definitions_commands_on_hardware(server, tmp_path):
    before = server.mount(ways=6).snapshot()
    settings, net, _, batch = CONFIG.replace("0.005", "0.001").split("[[workload]]")
    commands = [f'{net}ways = 3\ncommand = "sh watched"\n', batch.replace("low", "high")]
    commands[1] += 'ways = 12\ncommand = "nearslice a4-load 1M"\n'
    (tmp_path / "a4.toml").write_text("[[workload]]".join([settings, *commands]))
    (tmp_path / "watched").write_text("grep Cpus_allowed_list /proc/self/status >>cpus; sleep 60")
    options = ["experiment", "a4", "--runs=1", "--hardware=a4.toml", "--out=."]
    server.run(*options, cwd=tmp_path)
    result = json.loads((tmp_path / "a4/result.json").read_text())
    assert result["kind"] == "measured"
    assert set((tmp_path / "cpus").read_text().split()[1::2]) == {str(CPUS[0])}
    assert server.snapshot() == before

    (tmp_path / "a4.toml").write_text(
        (tmp_path / "a4.toml").read_text().replace("sh watched", "false")
    )
    assert (
        "workload net ended early" in server.run(*options, "--fresh", cwd=tmp_path, status=1).stderr
    )
