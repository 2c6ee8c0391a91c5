"""Where a Click configuration counts its drops, and which of them are loss."""

import re
from collections import Counter
from collections.abc import Mapping

from .. import Json, limits

# The reason for the drops that each handler counts, or None if it gives counts by reason.
Handlers = Mapping[str, str | None]

VANISHED = "vanished_in_chain"
_DISCARDED = "discarded by "

# Stock elements whose `drops` are those that ours give these reasons.
_STOCK_REASONS = {"DecIPTTL": "ttl_expired", "CheckIPHeader": "bad_ip_header"}

# The chain's answer to the packet itself, which would be the same at any rate and in any state.
_INHERENT = {
    *("ipv6", "not_ip", "bad_ip_header", "too_long", "ttl_expired", "no_route"),
    *("unsupported_protocol", "truncated", "bad_icmp_error", "not_vip", "bad_request"),
}

# Of packets that a core had no time or buffer for, as against those that the chain has judged.
_OVERLOAD = {"rx_queue_full", "tx_queue_full", "no_buffer", "handover_full"}


def is_loss(reason: str) -> bool:
    """Whether the drop depends on load or state. A reason that we do not know does."""
    return reason not in _INHERENT and not reason.startswith(_DISCARDED)


def loss(run: Json) -> int:
    """The packets of a run that vanished, or were dropped for a reason that is loss."""
    dropped = (count for reason, count in run["dropped"].items() if is_loss(reason))
    return int(max(run["lost"], 0) + sum(dropped))


def by_the_chain(dropped: Mapping[str, int]) -> int:
    """The packets that the chain handled and chose not to send."""
    return sum(count for reason, count in dropped.items() if reason not in _OVERLOAD)


def _reached(start: str, links: Mapping[str, list[str]]) -> set[str]:
    found, waiting = {start}, [start]
    while waiting:
        new = set(links.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _in_taps(elements: Mapping[str, Mapping[str, str]]) -> set[str]:
    """The elements that get only a Tee's copies, while the packets themselves go on."""
    links = {
        name: re.findall(r"\[\d+\] ([^\s,]+)", element["ports"])
        for name, element in elements.items()
    }
    without_taps = links | {
        name: [one for one in links[name] if "output" in _reached(one, links)] or links[name]
        for name, element in elements.items()
        if element["class"].endswith("Tee")
    }
    return _reached("input", links) - _reached("input", without_taps)


def counters_of(elements: Mapping[str, Mapping[str, str]]) -> Handlers:
    """Finds where a chain counts its drops, from each element's class, ports and handlers."""
    counters: dict[str, str | None] = {}
    discards, in_taps = {}, _in_taps(elements)
    for name, element in elements.items():
        if name in in_taps:
            continue
        handlers = set(re.findall(r"^(\w+)\tr", element["handlers"], re.MULTILINE))
        own_name = name.removeprefix("chain/")
        # What an element sends to a second output is not dropped yet, though it counts as such.
        has_one_output = re.search(r"^[01] outputs?$", element["ports"], re.MULTILINE)
        if "drop_reasons" in handlers:
            counters[f"{name}.drop_reasons"] = None
            counters |= {f"{name}.held": "orphan_fragment"} if "held" in handlers else {}
        elif element["class"] == "Discard":
            discards[f"{name}.count"] = _DISCARDED + own_name
        elif "drops" in handlers and has_one_output:
            counters[f"{name}.drops"] = _STOCK_REASONS.get(
                element["class"], f"dropped by {own_name}"
            )
    return counters | discards


def under(compound: str, handlers: Handlers) -> dict[str, str | None]:
    return {f"{compound}/{handler}": reason for handler, reason in handlers.items()}


def explain(missing: int, counted: Mapping[str, int]) -> Counter[str]:
    """Gives each of the packets that a chain did not pass on a reason.

    A packet may be counted twice, or be a copy, so no reason gets more than are left to explain.
    """
    dropped: Counter[str] = Counter()
    for reason, count in counted.items():
        dropped[reason] = min(count, missing - dropped.total())
    return +(dropped + Counter({VANISHED: missing - dropped.total()}))


def total(handlers: Handlers, values: Mapping[str, str]) -> Counter[str]:
    dropped: Counter[str] = Counter()
    for handler, reason in handlers.items():
        if text := values[handler]:
            value = limits.parse_json(text)
            dropped += Counter({reason: value} if reason else value)
    return dropped
