"""Where a Click configuration counts its drops, and which of them are loss."""

from collections import Counter
from collections.abc import Mapping

from .. import limits

# The reason for the drops that each handler counts, or None if it gives counts by reason.
Handlers = Mapping[str, str | None]

# The chain's answer to the packet itself, which would be the same at any rate and in any state.
_INHERENT = {
    *("ipv6", "not_ip", "bad_ip_header", "too_long", "ttl_expired", "no_route"),
    *("unsupported_protocol", "truncated", "bad_icmp_error", "not_vip", "bad_request"),
}

# Of packets that a core had no time or buffer for, as against those that the chain has judged.
_OVERLOAD = {"rx_queue_full", "tx_queue_full", "no_buffer", "handover_full"}


def is_loss(reason: str) -> bool:
    """Whether the drop depends on load or state. A reason that we do not know does."""
    return reason not in _INHERENT


def by_the_chain(dropped: Mapping[str, int]) -> int:
    """The packets that the chain handled and chose not to send."""
    return sum(count for reason, count in dropped.items() if reason not in _OVERLOAD)


def total(handlers: Handlers, values: Mapping[str, str]) -> Counter[str]:
    dropped: Counter[str] = Counter()
    for handler, reason in handlers.items():
        value = limits.parse_json(values[handler])
        dropped += Counter({reason: value} if reason else value)
    return dropped
