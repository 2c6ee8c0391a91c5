"""What a reader should know about a run, though it undermines no verdict."""

from collections import Counter
from collections.abc import Iterator

from .. import Json, verdicts
from ..hosts.engines import came_back, timed_fraction, traffic
from ..units import percent
from .run_tables import RunTables, total

ONE_WAY = "All packets went one way, as requests. --two-way would send the replies as such."

_CAUSES = {
    "core": "its core was too slow or was interrupted, so it fell over 0.1% short of the rate",
    "buffers": "it waited for free mbufs",
    "trace": "it waited for the trace to be read, so raise --memory",
    "link": "its device was full, so its own queue is in the latencies",
}


def _on_the_job(result: Json) -> Iterator[str]:
    runs, settings = result["runs"], result["settings"]
    warnings = [*result["trace"]["warnings"], settings["routes_warning"]]
    yield from (f"The {warning}." for warning in warnings if warning)
    yield (
        f"Of the traffic, {percent(sum(map(came_back, runs)) / traffic(runs))} came back, and "
        f"{percent(timed_fraction(runs))} came back timed. The latencies are of those."
    )
    if result.get("sizing"):
        yield result["sizing"]
    if dialogues := [run["two_way"] for run in runs if run.get("two_way")]:
        sent, held, skipped = (
            total(dialogues, f"replies_{how}") for how in ("sent", "held", "skipped")
        )
        yield (
            f"Of {sent + skipped:,} replies, {held:,} were due before their request had come back "
            f"and waited for it, and {skipped:,} were skipped because it never did."
        )
    else:
        yield ONE_WAY
    if not result["complete"]:
        yield f"The job ended early; these are its {len(runs)} finished runs."
    if settings["precision"] < (reached := verdicts.precision_reached(result["comparisons"])) < 1:
        yield (
            f"The job ended at ±{reached:.2%}, short of the ±{settings['precision']:.2%} wanted. "
            "More rounds would narrow the intervals: raise --time-limit or --runs."
        )
    if not runs[0]["stalls"]:
        yield (
            "The arms ran as whole runs, one after another, and not in turns. Stalls were not "
            "watched, so the verdicts are of all packets, and there is no service time."
        )
    tried = [(run["trials"], run["warm_up"]) for run in runs if run.get("trials")]
    if unsettled := sum(one["running"] or one["packets"] > untimed for one, untimed in tried):
        yield (
            f"In {unsettled} of {len(tried)} runs, auto was still trying layouts while it was "
            "measured, which slows it. To measure its choice, raise --warm-up."
        )
    if offload := runs[-1]["offload"]:
        yield f"Routing, since the chain was deployed: {offload}."
    if "memif" in settings.get("deployed", {}).get("device", ""):
        yield "memif copies each packet on the chain's core, which hides placement."
    for fallback in sorted({run["slice_map"]["fallback"] for run in runs} - {""}):
        yield f"The slice map fell back: {fallback}."


def _on_the_generator(runs: list[Json]) -> Iterator[str]:
    for cause, times in Counter(run["bottleneck"] for run in runs if run["bottleneck"]).items():
        yield f"The generator was the bottleneck in {times} of {len(runs)} runs: {_CAUSES[cause]}."
    flat_out = [run for run in runs if run["requested_pps"] is None and run["sent"] > 1]
    if flat_out and not any("rx_queue_full" in run["dropped"] for run in flat_out):
        yield "The chain took all that was sent flat out: the generator was the bottleneck."
    for name in ("duplicated", "reordered", "foreign"):
        if packets := total(runs, name):
            crossing = ", which includes requests and replies that passed each other"
            why = crossing if name == "reordered" and runs[0].get("two_way") else ""
            yield f"{packets:,} of the packets received were {name}{why}."
    if pauses := total(runs, "sample_log_pauses"):
        yield f"Writing samples paused the meter {pauses} times: use shorter runs."


def _on_the_pool(arm: str, runs: list[Json]) -> Iterator[str]:
    for layout in sorted({run["layout"] for run in runs} - {runs[0]["placement"]}):
        using = [run for run in runs if run["layout"] == layout]
        left_out = ", which its verdicts leave out" * (using[0] not in verdicts.as_named(runs))
        yield (
            f"{arm} used the {layout} layout in {len(using)} of {len(runs)} runs{left_out}: "
            f"{using[-1]['layout_reason']}."
        )
    if moves := total(runs, "moves"):
        yield (
            f"The pool of {arm} followed its core {moves} times; {total(runs, 'stale_headers'):,} "
            "headers that count as placed were in buffers posted before a move."
        )
    if moved := sum(run["slice_held"] is False for run in runs if not run["follows_drift"]):
        yield (
            f"After {moved} of the {len(runs)} runs of {arm} the slice order had changed, as when "
            "a virtual CPU moves; headers count as placed by the order at the start."
        )


def remarks(tables: RunTables) -> list[str]:
    result, by_arm = tables.result, dict[str, list[Json]]()
    for run in result["runs"]:
        by_arm.setdefault(run["arm"], []).append(run)
    return [
        *_on_the_job(result),
        *_on_the_generator(result["runs"] + result["control"]),
        *(remark for arm, runs in by_arm.items() for remark in _on_the_pool(arm, runs)),
    ]
