"""Where a Click configuration counts its drops."""

import json
from collections import Counter
from collections.abc import Mapping

# Each handler's reason; None if it lists reasons itself.
Handlers = Mapping[str, str | None]

OF_ROUTER_NAPT_LB: Handlers = {
    "chain/frames.drop_reasons": None,
    "chain/ttl.drops": "ttl_expired",
    "chain/reply_ttl.drops": "ttl_expired",
    "chain/route.drop_reasons": None,
    "chain/nat.drop_reasons": None,
    "chain/lb.drop_reasons": None,
    "chain/nat.held": "orphan_fragment",
    "chain/lb.held": "orphan_fragment",
}


def total(handlers: Handlers, values: Mapping[str, str]) -> Counter[str]:
    dropped: Counter[str] = Counter()
    for handler, reason in handlers.items():
        value = json.loads(values[handler])
        dropped += Counter({reason: value} if reason else value)
    return dropped
