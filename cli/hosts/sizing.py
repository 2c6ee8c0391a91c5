"""Chooses Router-NAPT-LB's public addresses and table sizes for the flows that a replay opens."""

import math
from dataclasses import dataclass
from ipaddress import IPv4Address

from .. import Json
from .chains import router_parameters

_PORTS = 64_512  # of one address
_MAX_ADDRESSES = 255  # so that they stay in the default address's /24
_MAX_FLOWS = _MAX_ADDRESSES * _PORTS


@dataclass(frozen=True)
class Flows:
    ipv4: int = 0
    ipv6: int = 0

    def parameters(self) -> Json:
        """Those of the chain's parameters whose defaults are too small."""
        defaults = router_parameters()
        chosen = {
            name: str(min(flows, _MAX_FLOWS))
            for name, flows in (("FLOWS", self.ipv4), ("IPV6_FLOWS", self.ipv6))
            if flows > int(defaults[name.lower()])
        }
        if (addresses := min(math.ceil(self.ipv4 / _PORTS), _MAX_ADDRESSES)) > 1:
            first = IPv4Address(defaults["public"])
            chosen["PUBLIC"] = f"{first}-{first + addresses - 1}"
        return chosen

    def describe(self, parameters: Json) -> str:
        """`parameters` are those that the chain was given in the end."""
        used = router_parameters(parameters)
        sizes = ", ".join(
            f"{name}={used[name.lower()]}" for name in ("PUBLIC", "FLOWS", "IPV6_FLOWS")
        )
        return (
            f"A run opens up to {self.ipv4:,} IPv4 and {self.ipv6:,} IPv6 flows, "
            f"and the chain has {sizes}."
        )
