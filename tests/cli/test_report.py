"""Reports drawn from results with known contents."""

import json
import re

import pytest
from scipy import stats
from support import SOURCE, nearslice

SAVED = SOURCE / "tests/formats/result-1.json"


def report_of(result, folder):
    (folder / "result.json").write_text(json.dumps(result))
    return nearslice("report", folder).stdout, (folder / "report.html").read_text()


def with_p99(stock, nearest):
    result = json.loads(SAVED.read_text())
    for run in result["loopback"]:
        run["latency_ns"]["min"] = 500
    template = result["runs"][0]
    result["runs"] = [
        template
        | {"round": number, "placement": placement, "layout": placement}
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
        ([9000, 12000, 11000, 13500], "no measurable difference"),
    ],
)
def test_the_difference_from_stock_is_a_paired_t_interval(nearest, verdict, tmp_path):
    stock = [10000, 11000, 12000, 13000]
    text, page = report_of(with_p99(stock, nearest), tmp_path)
    expected = stats.ttest_rel(nearest, stock).confidence_interval()
    _, _, _, low, _, high, *words = row(text, "nearest p99")
    assert (float(low), float(high)) == pytest.approx([end / 1000 for end in expected], abs=0.001)
    assert " ".join(words) == verdict
    assert f"<td>{low} to {high}</td><td>{verdict}</td>" in page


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
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * 2
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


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
