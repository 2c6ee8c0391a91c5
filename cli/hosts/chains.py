"""The built-in chains: their files in conf/, their parameters, and where they count their drops."""

from dataclasses import dataclass

from .. import Json, installation
from . import drops, fastclick


@dataclass(frozen=True)
class Chain:
    file: str  # its name in conf/local and in conf/metron
    drops: drops.Handlers


CHAINS = {
    "forward": Chain("forwarding.click", {}),
    "router-napt-lb": Chain(
        "router-napt-lb.click",
        {
            **{f"chain/{name}.drop_reasons": None for name in ("frames", "route", "nat", "lb")},
            **{f"chain/{name}.drops": "ttl_expired" for name in ("ttl", "reply_ttl")},
            **{f"chain/{name}.held": "orphan_fragment" for name in ("nat", "lb")},
        },
    ),
}


def router_parameters() -> Json:
    """The defaults of Router-NAPT-LB. The native programs have no copy, and are given these."""
    text = fastclick.source(installation.CONF / "parts/router-napt-lb-chain.click")
    defined = fastclick.parameters_in(text)
    return {name.lower(): value for name, value in defined.items() if name != "ROUTES"}


def routes_arguments(routes: object) -> Json:
    """Tells a native program to read a routes file, or without one to generate the chain's."""
    return {"routes": routes, "route_count": router_parameters()["route_count"]}
