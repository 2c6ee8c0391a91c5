"""The result of `nearslice search`, as tables."""

from .. import Json, machine
from ..hosts import drops
from ..terminal import Table, show
from ..units import gbps, kpps, microseconds, percent


def _rate_table(searches: list[Json], settings: Json) -> Table:
    def row(one: Json) -> list[str]:
        back = percent(one["received_fraction"])
        if not one["pps"]:
            return [one["placement"], "none", "", back, "", "", one["limited_by"]]
        rates = kpps(one["pps"]), gbps(one["received_bps"])
        p99 = microseconds(one["p99_ns"]) if one["p99_ns"] else ""
        return [one["placement"], *rates, back, percent(one["loss"], 4), p99, one["limited_by"]]

    latency = f" and a p99 of at most {settings['p99'] * 1e6:g} µs" if settings["p99"] else ""
    return Table(
        f"The highest rate with at most {100 * settings['loss']:g}% loss{latency}, to within "
        f"{100 * settings['resolution']:g}%, in trials of {settings['duration']:g} s",
        ["placement", "kpps", "Gbit/s back", "came back", "loss", "p99 in µs", "limited by"],
        list(map(row, searches)),
    )


def _drop_table(searches: list[Json]) -> Table:
    def cell(one: Json, reason: str) -> str:
        count = (one["dropped"] | {"lost": one["lost"]}).get(reason, 0)
        return f"{count:,} ({percent(count / max(one['sent'], 1))})"

    reasons = sorted({reason for one in searches for reason in one["dropped"]})
    reasons += ["lost"] * any(one["lost"] for one in searches)
    rows = [
        [reason, *(cell(one, reason) for one in searches), "yes" if drops.is_loss(reason) else "no"]
        for reason in reasons
    ]
    title = "Packets that did not come back at that rate, or at the lowest if none passed"
    return Table(title, ["reason", *(one["placement"] for one in searches), "counts as loss"], rows)


def print_result(result: Json, min_pps: float) -> None:
    searches = [one for one in (*result["searches"], result["control"]) if one]
    none_passed = not all(one["pps"] for one in searches)
    generator_limited = any(one["limited_by"] == "generator" for one in searches)
    show(
        f"Measured on {machine.one_line(result['machine'])}, over ring devices",
        _rate_table(searches, result["settings"]),
        _drop_table(searches),
        f"Where the rate is none, not even {min_pps:,.0f} pps passed." * none_passed,
        "Where the generator is the limit, the chain may sustain more." * generator_limited,
    )
