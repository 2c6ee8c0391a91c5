"""`nearslice experiment`: every definition, and the runner that they share."""

import csv
import json
import os
import shutil
import signal
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from support import (
    CLICK_PREFIX,
    COMMAND,
    CPUS,
    SLOW,
    SOURCE,
    examples,
    execute,
    nearslice,
    needs_click,
    needs_two_cpus,
)

pytestmark = needs_two_cpus

QUICK = ["--quick", "--runs=1"]
HOSTILE = "=<script>$x^{&'.pcap"
WITH_SLICES = {
    *("access-time", "slice-speedup", "working-set", "isolation"),
    *("slice-capacity", "policies", "threads"),
}
EVERYWHERE = {"memory", "low-rate", "forwarding", "chain", "knee", "placement-map", "a4"}
NAMES = WITH_SLICES | EVERYWHERE | {"kvs", "partitions"}
if not SLOW:  # ./dev slow-test has the rest
    NAMES = {"access-time", "slice-speedup", "threads", "memory", "chain", "a4", "partitions"}
    NAMES.add("placement-map")


def load(folder):
    return json.loads((folder / "result.json").read_text())


def steps(folder):
    lines = map(json.loads, (folder / "steps.jsonl").read_text().splitlines())
    return [line["step"] for line in lines if "step" in line]


@pytest.fixture(scope="module")
def out(tmp_path_factory, trace):
    folder = tmp_path_factory.mktemp("experiments")
    shutil.copy(trace, folder / HOSTILE)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    (example,) = examples("docs/experiments.md")
    options = ["--runs=1", f"--trace={folder / HOSTILE}"]
    for name in ["all"] if SLOW else NAMES:
        command = example.replace("all", name).split()[1:]
        nearslice(*command, *options, cwd=folder, env=environment, timeout=1800)
    return folder / "results"


@pytest.fixture
def a4(out, tmp_path):
    """The options of the finished experiment, for a folder of the test's own."""
    return ["experiment", "a4", *QUICK, f"--trace={out.parent / HOSTILE}", f"--out={tmp_path}"]


def test_each_experiment_has_its_plots_and_noise_floor_or_a_reason(out):
    results = {folder.name: load(folder) for folder in out.iterdir() if folder.is_dir()}
    assert set(results) == NAMES
    for name, result in results.items():
        assert (result["settings"]["seed"], result["settings"]["cpus"]) == (1, CPUS)
        assert bool(result["machine"]["fastclick"]) == bool(CLICK_PREFIX)
        if result["kind"] == "skipped":
            reason = {"kvs": "FastClick", "partitions": "CAT"}.get(name, "no slices")
            assert name not in EVERYWHERE
            assert reason in result["notes"][0]
            continue
        assert result["kind"] == ("simulated" if name == "a4" else "measured")
        assert any(word in json.dumps(result["charts"]) for word in (", again", "A/A"))
        for chart in result["charts"]:
            stem = out / name / chart["name"]
            assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
            assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
            _, *rows = csv.reader(stem.with_suffix(".csv").read_text().splitlines())
            saved = [v for one in chart["samples"].values() for own in one.values() for v in own]
            if chart["style"] == "differences":
                assert len(rows) == sum(map(len, chart["estimates"].values()))
            else:
                assert [float(row[3]) for row in rows] == saved
        assert result["conclusion"] in Page(out / "index.html").text


@pytest.mark.parametrize("name", sorted(NAMES & {"forwarding", "chain"}))
def test_latency_covers_each_size(out, name):
    result = load(out / name)
    charts = {chart["name"]: chart for chart in result["charts"]}
    for traffic in ("campus", 64, 512, 1024, 1500):
        cdf = charts[f"{traffic}-1-cdf"]["samples"]
        assert np.all(np.diff([own[0] for own in cdf["stock"].values()]) >= 0)
    assert {"Campus mix: nearest", "1,500 B: stock, again"} < set(
        charts["differences"]["estimates"]
    )
    assert set(result["placement"]["stock"]["layouts"]) == {"stock"}
    nearest = result["placement"]["nearest"]
    assert "stock" in nearest["layouts"] or nearest["placed_fraction"] > 0.99
    assert any("lost 0." in note for note in result["notes"])


def test_the_map_has_each_placement_for_each_case_of_both_chains(out):
    charts = load(out / "placement-map")["charts"]
    assert [chart["title"].split()[3] for chart in charts] == ["forward", "router-napt-lb"]
    for chart in charts:
        row = chart["estimates"]["64 B, flat out, ring of 8,192"]
        assert list(row) == ["stock, again", "nearest", "nearest-half", "farthest"]
        assert all(one["percent"] is not None for one in row.values())


def test_parameters_alone_map_the_router(tmp_path):
    nearslice("experiment", "placement-map", *QUICK, "--set=POLICY=maglev", "--out", tmp_path)
    (chart,) = load(tmp_path / "placement-map")["charts"]
    assert "router-napt-lb" in chart["title"]


def test_a4_plots_the_miss_rates_that_the_command_records(out, tmp_path):
    """The two runs have different seeds, and so agree only roughly."""
    plotted = load(out / "a4")["charts"][0]["samples"]["beside the network workload"]
    for mask in ("0x180", "0x003"):
        ways = {"sensitive": mask, "network": "0x030"}
        options = [f"--{o}" for name in ways for o in (f"only={name}", f"ways={name}={ways[name]}")]
        options += ["--simulate", "--stage=isolate", "--steps=6", f"--record={tmp_path / mask}"]
        nearslice("a4", SOURCE / "conf/a4.toml", *options)
        last = json.loads((tmp_path / mask).read_text().splitlines()[-1])["workloads"]["sensitive"]
        missed = 100 * last["llc_misses"] / (last["llc_misses"] + last["llc_hits"])
        assert plotted[mask] == [pytest.approx(missed, abs=3)]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.files, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.files += [v for name, v in attrs if name in ("src", "href") and v[0] != "#"]

    def handle_data(self, data):
        self.text += data


def test_the_index_names_the_papers_and_keeps_a_users_path_as_text(out):
    page = Page(out / "index.html")
    assert "script" not in page.tags
    for words in (HOSTILE, "Figure 14", "Xeon E5-2667 v3", load(out / "a4")["machine"]["kernel"]):
        assert words in page.text
    assert {out / name for name in page.files} >= set(out.glob("*/*.p[nd][gf]"))
    assert all((out / name).exists() for name in page.files)


def test_plots_come_from_the_result_alone(out, tmp_path):
    (tmp_path / "a4").mkdir()
    shutil.copy(out / "a4/result.json", tmp_path / "a4")
    assert "Each stage of A4 (simulated)" in nearslice("report", tmp_path).stdout
    for name in ("a4/stages.png", "a4/stages.csv"):
        assert (tmp_path / name).read_bytes() == (out / name).read_bytes()
    assert "a4/stages.png" in Page(tmp_path / "index.html").files

    (tmp_path / "a4/result.json").write_text('{"format": 1, "experiment": "a4", "charts": [3]}')
    assert "is damaged" in nearslice("report", tmp_path, status=2).stderr


def test_a_result_in_the_first_format_opens(tmp_path):
    shutil.copy(SOURCE / "tests/formats/experiment-1.json", tmp_path / "result.json")
    shown = nearslice("report", tmp_path).stdout
    (chart,) = load(tmp_path)["charts"]
    assert f"{np.median(chart['samples']['stock']['2.16']):.3g} (" in shown
    assert (tmp_path / "knee.pdf").exists()


def test_steps_in_the_first_format_resume(out, tmp_path):
    heading, *saved = (SOURCE / "tests/formats/steps-1.jsonl").read_text().splitlines(True)
    here = {"machine": load(out / "a4")["machine"], "cpus": CPUS}
    (tmp_path / "a4").mkdir()
    text = json.dumps(json.loads(heading) | here) + "\n" + "".join(saved)
    (tmp_path / "a4/steps.jsonl").write_text(text)
    assert "Using 27 saved steps" in nearslice("experiment", "a4", *QUICK, "--out", tmp_path).stderr
    assert (tmp_path / "a4/steps.jsonl").read_text() == text


def test_an_interrupted_sweep_resumes_to_the_same_result(out, a4, tmp_path):
    with subprocess.Popen([COMMAND, *a4], stderr=subprocess.PIPE, text=True) as job:
        assert any(line.startswith("[ 5/20]") for line in job.stderr)
        job.send_signal(signal.SIGSTOP)
        assert "another job is running" in nearslice(*a4, status=2).stderr
        job.kill()
    before = steps(tmp_path / "a4")
    with (tmp_path / "a4/steps.jsonl").open("a") as log:
        log.write('{"step": "round 1: torn')
    assert "another seed" in nearslice(*a4, "--seed=2", status=2).stderr

    assert f"Using {len(before)} saved steps" in nearslice(*a4).stderr
    assert steps(tmp_path / "a4") == steps(out / "a4")
    assert load(tmp_path / "a4")["charts"] == load(out / "a4")["charts"]


def test_more_runs_add_rounds_and_fresh_starts_again(out, tmp_path):
    shutil.copytree(out / "memory", tmp_path / "memory")
    options = ["experiment", "memory", "--quick", f"--trace={out.parent / HOSTILE}"]
    said = nearslice(*options, "--runs=2", f"--out={tmp_path}").stderr
    assert "Using 2 saved steps" in said
    assert load(tmp_path / "memory")["started"] == load(out / "memory")["started"]
    arms = [step.partition(": ")[2] for step in steps(tmp_path / "memory")]
    assert sorted(arms[:2]) == sorted(arms[2:])

    (tmp_path / "memory/steps.jsonl").write_text('{"format": 1, nonsense\n')
    assert "--fresh" in nearslice(*options, f"--out={tmp_path}", status=2).stderr
    one_cpu = ["taskset", "-c", CPUS[0], COMMAND, *options, f"--out={tmp_path}", "--fresh"]
    assert "Skipped: it needs two CPUs" in execute(*one_cpu).stdout
    assert not list(tmp_path.glob("memory/memory.*"))


@needs_click
def test_the_knee_is_of_the_users_chain(trace, tmp_path):
    chain = ["--chain", SOURCE / "conf/examples/firewall.click", "--set", "BLOCKED=443"]
    nearslice("experiment", "knee", *QUICK, *chain, "--trace", trace, "--out", tmp_path)
    assert any("discarded by denied" in note for note in load(tmp_path / "knee")["notes"])


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--trace=missing", "is not a file"),
        (f"--trace={__file__}", "is not a capture"),
        (f"--hardware={__file__}", "test_papers.py"),
        ("--chain=missing", "is no chain"),
        ("--out=/dev/null/below", "cannot create"),
    ],
)
def test_bad_input_costs_no_measurement(option, cause, tmp_path):
    (message,) = nearslice("experiment", "all", option, cwd=tmp_path, status=2).stderr.splitlines()
    assert cause in message
    assert not list(tmp_path.iterdir())
