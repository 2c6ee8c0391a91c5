"""The result of `nearslice search`, on the terminal and as a page."""

from pathlib import Path

from .. import Json, machine
from ..findings import Chart
from ..hosts import drops
from ..rate_search import MIN_PPS
from ..terminal import Table, show
from ..units import gbps, kpps, microseconds, percent
from .answer import listed
from .job_page import JobPage
from .remarks import ONE_WAY

PAGE = JobPage("search.html", "search.html", ["trials"])

_SKIPPED = "reply skipped"
_VANISHING = (
    "Packets that vanish in a chain count as loss. If the chain drops them on purpose, as IPFilter "
    "does with `deny`, send them to a Discard instead."
)

# A goal's result, under the name of its arm.
Found = list[tuple[str, Json]]


def with_later_fields(result: Json) -> Json:
    """Gives a search of version 0.1.0 the fields that it lacks. It had one goal."""

    def entry(one: Json) -> Json:
        failed = (trial["pps"] for trial in one["trials"] if trial["pps"] > (one["pps"] or 0))
        goal = {"allowed_loss": result["settings"]["loss"], "stalled_trials": 0}
        goal |= {"interval": [one["pps"] or 0, min(failed, default=None)]}
        unknown: Json = {"received_fraction": None, "sent": 0, "dropped": {}, "lost": 0}
        unknown["replies_skipped"] = 0
        return {"arm": one["placement"], "goals": [unknown | goal | one]} | one

    return (
        {"command": "", "control": None, "problems": []}
        | result
        | {"searches": list(map(entry, result["searches"]))}
    )


def _limit(one: Json) -> str:
    return f"at most {100 * one['allowed_loss']:g}% loss" if one["allowed_loss"] else "no loss"


def _interval(one: Json) -> str:
    low, high = one["interval"]
    return f"{kpps(low)} to {kpps(high)}" if high else f"{kpps(low)} or more"


def _answer(searches: list[Json]) -> str:
    def rate(one: Json) -> str:
        if not one["pps"]:
            return f"no rate with {_limit(one)}"
        details = _interval(one)
        if skipped := one["replies_skipped"]:
            offered = one["pps"] * one["sent"] / (one["sent"] + skipped)
            details += f"; {kpps(offered)} without the replies that were skipped"
        at_least = "at least " if one["limited_by"] == "generator" else ""
        return f"{at_least}{kpps(one['pps'])} kpps ({details}) with {_limit(one)}"

    parts = (f"{one['arm']} sustains {listed(list(map(rate, one['goals'])))}" for one in searches)
    return f"On this capture, {'; '.join(parts)}."


def _rate_table(found: Found, settings: Json) -> Table:
    def row(arm: str, one: Json) -> list[str]:
        back = "" if one["received_fraction"] is None else percent(one["received_fraction"])
        name = f"{arm}, {_limit(one)}"
        if not one["pps"]:
            return [name, "none", "", "", back, "", "", one["limited_by"]]
        rates = kpps(one["pps"]), _interval(one), gbps(one["received_bps"])
        p99 = microseconds(one["p99_ns"]) if one["p99_ns"] else ""
        return [name, *rates, back, percent(one["loss"], 4), p99, one["limited_by"]]

    latency = f" with a p99 of at most {settings['p99'] * 1e6:g} µs" if settings["p99"] else ""
    return Table(
        f"The highest rates{latency}, to within {100 * settings['resolution']:g}%, in trials of "
        f"{settings['duration']:g} s",
        ["arm", "kpps", "interval", "Gbit/s back", "came back", "loss", "p99 in µs", "limited by"],
        [row(*one) for one in found],
    )


def _drop_table(found: Found) -> Table:
    def is_loss(reason: str) -> str:
        return "as its request" if reason == _SKIPPED else "yes" if drops.is_loss(reason) else "no"

    rows = [
        [
            f"{arm}, {_limit(one)}",
            reason,
            f"{count:,} ({percent(count / max(one['sent'] + one['replies_skipped'], 1))})",
            is_loss(reason),
        ]
        for arm, one in found
        for reason, count in sorted(
            (one["dropped"] | {"lost": one["lost"], _SKIPPED: one["replies_skipped"]}).items()
        )
        if count
    ]
    title = "Packets that did not come back at that rate, or at the lowest if none passed"
    return Table(title, ["arm", "reason", "packets", "counts as loss"], rows)


def _remarks(found: Found, result: Json) -> list[str]:
    goals = [one for _, one in found]
    stalled = sum(
        max(one["stalled_trials"] for own, one in found if own == arm) for arm in dict(found)
    )
    timed = [one["timed_fraction"] for one in goals if one["pps"] and "timed_fraction" in one]
    remarks = {
        f"At these rates, at least {percent(min(timed, default=0))} came back timed.": timed,
        result.get("sizing", ""): result.get("sizing"),
        ONE_WAY: not result["settings"].get("two_way"),
        f"Where there is no rate, not even {MIN_PPS:,} pps passed.": not all(
            one["pps"] for one in goals
        ),
        "Where the generator is the limit, the chain may sustain more.": any(
            one["limited_by"] == "generator" for one in goals
        ),
        _VANISHING: any(drops.VANISHED in one["dropped"] for one in goals),
        f"Stalls could explain {stalled} failed trials, which were repeated.": stalled,
    }
    return [remark for remark, applies in remarks.items() if applies]


def _trials(searches: list[Json]) -> Chart:
    samples: Json = {}
    for one in searches:
        for trial in sorted(one["trials"], key=lambda trial: trial["pps"]):
            own = samples.setdefault(one["arm"], {})
            own.setdefault(f"{trial['pps'] / 1e6:g}", []).append(100 * trial["loss"])
    return Chart(
        "trials", "All trials", "Load offered (Mpps)", "Packets lost (%)", samples, "lines"
    )


def publish(result: Json, folder: Path | None, *, quiet: bool = False) -> None:
    """Prints the tables, and writes the page if there is a folder."""
    searches = [one for one in (*result["searches"], result["control"]) if one]
    found = [(one["arm"], goal) for one in searches for goal in one["goals"]]
    answer, remarks = _answer(result["searches"]), _remarks(found, result)
    headline = f"Measured on {machine.one_line(result['machine'])}, over rings"
    tables = [_rate_table(found, result["settings"]), _drop_table(found)]
    texts = {
        "problems": result["problems"],
        "answer": answer,
        "headline": headline,
        "remarks": remarks,
        "command": result["command"],
    }
    path = folder and PAGE.write(folder, [_trials(searches)], tables=tables, **texts)
    if not quiet:
        problems = "\n".join(f"Problem: {one}" for one in result["problems"])
        closing = "\n".join(remarks), f"Report: {path}" if path else ""
        show(problems, answer, headline, *tables, *closing)
