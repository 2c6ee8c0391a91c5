"""result.json: what a job saves, and all that a report is drawn from."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import Json, files, limits
from .errors import CommandError, InputError

FORMAT = 1
FILE_NAME = "result.json"
_MAX_BYTES = 1 << 30

# Slices this close in latency cannot be told apart from one measurement to the next.
_SAME_LATENCY = 0.03


def save(result: Json, folder: Path) -> None:
    files.write_whole(folder / FILE_NAME, json.dumps(result, indent=1) + "\n", files.RESULT)


def load(folder: Path) -> Json:
    path = folder / FILE_NAME
    try:
        if not path.is_file() and path.exists():
            raise ValueError("it is not a file")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over the limit of 1 GiB: check that it is a result")
        with path.open("rb") as file:
            result = limits.read_json(file)
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}; name the --out of a run or experiment"
        ) from None
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}): run the job again") from None
    version = result.get("format") if isinstance(result, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is no nearslice result: name the --out of a run or experiment")
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, and this is {FORMAT}: upgrade nearslice")
    return dict(result)


@contextmanager
def trusted(folder: Path) -> Iterator[None]:
    """Around code that takes a loaded result to be whole."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"{folder / FILE_NAME} is damaged ({error!r}): run the job again"
        ) from None


def _slices_held(record: Json) -> bool | None:
    """Whether the pool's slices were still the nearest, or farthest, when the run had ended."""
    pool, layout = record["pools"]["pools"][0], record["pools"]["layout"]
    if not pool["slices"] or layout.startswith("slices") or record["map_after"] is None:
        return None
    row = next(cpu for cpu in record["map_after"]["cpus"] if cpu["cpu"] == pool["cpu"])
    latencies = row["latency_cycles"]
    best = sum(sorted(latencies, reverse=layout == "farthest")[: len(pool["slices"])])
    ours = sum(latencies[index] for index in pool["slices"])
    return bool(abs(ours - best) <= _SAME_LATENCY * best)


def came_back(run: Json) -> int:
    """The packets that returned, each counted once."""
    return int(run["received"] - run["duplicated"] - run["foreign"])


def run_entry(record: Json, round_number: int) -> Json:
    """A host's record of one replay, as result.json holds it."""
    generator, meter = record["generator"], record["meter"]
    if failure := record["trace"]["failure"]:
        raise CommandError(failure)
    entry: Json = {"round": round_number}
    if "pools" in record:
        entry |= {
            "placement": record["pools"]["requested"],
            "layout": record["pools"]["layout"],
            "layout_reason": record["pools"]["reason"],
            "placed_fraction": record["headers"]["placed_fraction"],
            "stale_headers": record["headers"]["stale"],
            "follows_drift": record["pools"]["follows_drift"],
            "moves": record["pools"]["pools"][0]["moves"],
            "drift_cost": record["pools"]["pools"][0]["drift_cost"],
            "slice_held": _slices_held(record),
            "pool_bytes": record["pools"]["bytes"],
            "slice_map": record["pools"]["map"],
            "offload": record.get("offload"),
        }
    rates = ("requested_pps", "achieved_pps", "requested_bps", "achieved_bps")
    return entry | {
        **{name: generator[name] for name in ("sent", *rates, "longest_lag_ns", "bottleneck")},
        "streamed": record["trace"]["streams"],
        "dropped": record["dropped"],
        **meter,
        "lost": generator["sent"] - came_back(meter) - sum(record["dropped"].values()),
    }
