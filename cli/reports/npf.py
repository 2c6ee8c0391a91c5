"""Makes the CSV of an NPF run into the result of an experiment."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from .. import Json
from ..errors import InputError
from ..findings import Chart, Findings, achieved, compared
from ..runner import control_of, repeated_by
from ..verdicts import in_words
from . import latency
from .npf_csv import MEASURED, Row

_NOT_CASES = ("INDEX", "TEST_INDEX", "RUN_INDEX", "ARM", "ROUND")

Run = dict[str, float]


def _run(path: Path, row: Row) -> Run:
    run = {}
    for column, cell in row.items():
        if column.startswith("Y_") and cell:
            try:
                run[column[2:].lower()] = value = float(cell)
            except ValueError:
                value = math.nan
            if not 0 <= value < math.inf:
                raise InputError(f"{path} has {cell[:40]!r} under {column}: give a number")
    return run


def _arm(row: Row) -> str:
    name = row["ARM"].lower()
    return control_of(name.removesuffix("-again")) if name.endswith("-again") else name


def _paired(arms: Mapping[str, dict[object, Run]]) -> dict[str, list[Run]]:
    """The rounds that every arm finished, with stock first."""
    first, *others = arms.values()
    shared = [number for number in first if all(number in other for other in others)]
    order = sorted(arms, key=lambda arm: (not arm.startswith("stock"), arm))
    return {arm: [arms[arm][number] for number in shared] for arm in order if shared}


def _notes(runs: list[Run], rows: int) -> list[str]:
    totals = sum((Counter(run) for run in runs), Counter[str]())
    drops = "".join(
        f", {name.replace('dropped_', '')} {count:,.0f}"
        for name, count in totals.items()
        if "dropped_" in name
    )
    notes = [
        "NPF ran the hosts, and its CSV does not describe them. No loopback latency is subtracted.",
        f"Packets: sent {totals['sent']:,.0f}, received {totals['received']:,.0f}{drops}.",
    ]
    if late := totals["generator_late"]:
        notes.append(f"The generator fell short of its rate in {late:.0f} of {len(runs)} runs.")
    if methods := [name for name in totals if name.startswith("dut_method_")]:
        names = " and ".join(name.removeprefix("dut_method_").replace("_", "-") for name in methods)
        notes.append(f"The method of the slice map was {names}.")
    if handed_over := totals["dut_handed_over"]:
        notes.append(
            f"{handed_over / max(totals['dut_received'], 1):.0%} of the packets were handed to "
            "another core than the one that their headers were placed for."
        )
    if len(runs) < rows:
        notes.append(f"{rows - len(runs)} of {rows} rows are left out: their rounds lack a result.")
    return notes


def _tails(title: str, arms: Mapping[str, list[Run]]) -> list[tuple[str, list[float], list[float]]]:
    """Each placed arm's 99th percentiles, after its name and before those of stock."""
    tails = {arm: [run["p99"] for run in runs] for arm, runs in arms.items()}
    return [
        (f"{arm} in {title}", own, tails["stock"])
        for arm, own in tails.items()
        if repeated_by(arm) != "stock"
    ]


def _findings(path: Path, rows: list[Row], varied: list[str]) -> Findings:
    cases: Json = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for row in rows:
        run = _run(path, row)
        if "dut_placed" in run and all(run.get(metric) for metric in MEASURED):
            case = ", ".join(f"{name} {row[name]}" for name in varied if name != "RATE")
            number = row.get("ROUND"), row.get("RUN_INDEX")
            rounds = cases[case][row.get("RATE", "").lower()][_arm(row)]
            if rounds.setdefault(number, run) is not run:
                raise InputError(f"{path} has round {number[0]} of {_arm(row)} twice: renumber one")

    charts: list[Chart] = []
    notes: list[str] = []
    tails: list[tuple[str, list[float], list[float]]] = []
    by_arm: dict[str, list[Run]] = defaultdict(list)
    for case, rates in sorted(cases.items()):
        whole = {rate: paired for rate, arms in sorted(rates.items()) if (paired := _paired(arms))}
        for arm, own in (pair for arms in whole.values() for pair in arms.items()):
            by_arm[arm] += own
        if len(whole) > 2:
            name, title = f"{len(charts) + 1}-knee", case or "Testbed"
            found = latency.against_throughput(name, title, whole.values(), "99th percentile (µs)")
            charts += found.charts
            notes += [found.conclusion, *found.notes]
        for rate, arms in whole.items():
            title = ", ".join(filter(None, [case or "Testbed", rate * (len(whole) > 1)]))
            name = str(len(charts) + 1)
            charts.append(latency.cdf(name, title, arms, "Latency (µs)"))
            if "stock" in arms and len(arms) > 1:
                charts.append(latency.gains(name, title, arms))
                tails += _tails(title, arms)
    if not charts:
        raise InputError(f"{path} has no round that every arm finished: see NPF's messages")
    placement = {
        arm: achieved(
            ["placed" if run["dut_placed"] else "stock" for run in own],
            (run["dut_placed_fraction"] for run in own if "dut_placed_fraction" in run),
        )
        for arm, own in by_arm.items()
    }
    every = [run for own in by_arm.values() for run in own]
    judged = "; ".join(
        f"{name} is {in_words(compared(own, stock, len(tails)))}" for name, own, stock in tails
    )
    conclusion = f"At the 99th percentile, {judged}." if tails else "No arm is compared with stock."
    return Findings(conclusion, charts, notes + _notes(every, len(rows)), placement)


def result_of(path: Path, rows: list[Row]) -> Json:
    """NPF's CSV as an experiment's result."""
    variables = {
        name: list(dict.fromkeys(row[name] for row in rows))
        for name in (rows[0] if rows else ())
        if not name.startswith("Y_") and name not in _NOT_CASES
    }
    findings = _findings(path, rows, [name for name, seen in variables.items() if len(seen) > 1])
    settings = {name: " or ".join(seen) for name, seen in variables.items()}
    return findings.result("testbed", None, None, settings)
