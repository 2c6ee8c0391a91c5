"""Reports drawn from results with known contents."""

import csv
import json
import random
import re
import shutil

import numpy as np
import pytest
from scipy import stats
from support import SOURCE, nearslice

SAVED = SOURCE / "tests/formats/result-1.json"


def report_of(result, folder, *options):
    (folder / "result.json").write_text(json.dumps(result))
    return nearslice("report", folder, *options).stdout, (folder / "report.html").read_text()


def with_p99(stock, nearest):
    result = json.loads(SAVED.read_text())
    for run in result["loopback"]:
        run["latency_ns"]["min"] = 500
    template = result["runs"][0]
    result["runs"] = [
        template
        | {"round": number, "placement": placement, "layout": placement}
        | dict.fromkeys(("sent", "received", "samples"), 5000)
        | {"latency_ns": template["latency_ns"] | {"p99": value}}
        for placement, values in (("stock", stock), ("nearest", nearest))
        for number, value in enumerate(values)
    ]
    return result


def row(text, start):
    return next(line.split() for line in text.splitlines() if line.strip().startswith(start + " "))


@pytest.mark.parametrize(
    ("nearest", "verdict"),
    [
        ([8000, 9100, 9900, 11000], "faster"),
        ([12000, 13100, 13900, 15000], "slower"),
        ([9000, 12000, 11000, 13500], "inconclusive"),
    ],
)
def test_a_result_of_the_first_format_is_judged_by_its_ratios(nearest, verdict, tmp_path):
    """Its four measures share the 5% chance of an error."""
    stock = [10000, 11000, 12000, 13000]
    text, page = report_of(with_p99(stock, nearest), tmp_path)
    logs = stats.ttest_rel(np.log(nearest), np.log(stock)).confidence_interval(1 - 0.05 / 4)
    low, high = 100 * (np.exp(logs) - 1)
    rows = csv.DictReader((tmp_path / "figures/differences.csv").read_text().splitlines())
    saved = next(one for one in rows if one["Measure"] == "99th percentile")
    assert (float(saved["low"]), float(saved["high"]), saved["verdict"]) == (
        pytest.approx(low),
        pytest.approx(high),
        verdict,
    )
    answer = f"{verdict} ({low:+.1f}% to {high:+.1f}%) in 99th percentile"
    assert answer in text
    assert page.index(answer) < page.index("<img") < page.index("<table")


def test_loopback_is_subtracted_and_shown(tmp_path):
    text, page = report_of(with_p99([10000, 11000, 90000], [9000] * 3), tmp_path)
    assert row(text, "stock")[6] == "10.500"
    assert "loopback latency of 0.500 µs" in page


def test_one_round_claims_nothing(tmp_path):
    text, _ = report_of(with_p99([10000], [5000]), tmp_path)
    assert "one round gives no interval" in text
    assert "faster" not in text


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    result = json.loads(SAVED.read_text())
    result["trace"]["path"] = "<script>x</script>"
    _, page = report_of(result, tmp_path)
    assert set(re.findall(r'src="(.{14})', page)) == {"data:image/png"}
    assert {tmp_path / link for link in re.findall(r'href="(.*?)"', page)} == set(
        tmp_path.glob("figures/*")
    )
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_a_style_changes_the_figures(tmp_path):
    (tmp_path / "small.mplstyle").write_text("figure.figsize: 5, 3")
    report_of(json.loads(SAVED.read_text()), tmp_path, "--style", tmp_path / "small.mplstyle")
    assert b"/MediaBox [ 0 0 360 216 ]" in (tmp_path / "figures/cdf.pdf").read_bytes()
    assert "ggplot" in nearslice("report", tmp_path, "--style=none", status=2).stderr


def test_a_search_of_the_first_format_opens(tmp_path):
    shutil.copy(SAVED.with_name("search-1.json"), tmp_path / "search.json")
    (found,) = json.loads((tmp_path / "search.json").read_text())["searches"]
    assert f"{found['pps'] / 1000:,.1f}" in nearslice("report", tmp_path).stdout


def test_a_meters_samples_give_their_percentiles(tmp_path):
    latencies = random.Random(1).sample(range(1000, 2_001_000, 1000), 2000)
    lines = ["arrived_ns,stream,sequence,bytes,latency_ns,scheduled_latency_ns,order"]
    lines += [f"{n},0,{n},60,{latency},0,in_order" for n, latency in enumerate(latencies)]
    (tmp_path / "mine.csv").write_text("\n".join(lines))
    nearslice("report", tmp_path / "mine.csv")
    charts = json.loads((tmp_path / "mine-report/result.json").read_text())["charts"]
    assert charts[0]["samples"] == {"mine": {"50": [1000], "90": [1800], "99": [1980]}}


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ('{"format": 99}', "upgrade"),
        ('{"format": 1}', "damaged"),
        ("{", "damaged"),
        ("[]", "is no"),
    ],
)
def test_a_newer_or_damaged_result_is_refused(contents, cause, tmp_path):
    (tmp_path / "result.json").write_text(contents)
    assert cause in nearslice("report", tmp_path, status=2).stderr
