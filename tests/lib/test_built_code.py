"""What the compiler has made of the packet path."""

import re

import pytest
from support import BUILD, SANITIZED, execute


@pytest.mark.skipif(bool(SANITIZED), reason="that build inlines other functions")
@pytest.mark.parametrize(
    ("source", "function"),
    [
        ("napt/napt", "Napt::find_or_open"),
        ("napt/napt_tables", "NaptTables::try_to_open"),
        ("napt/napt_tables", "NaptTables::reclaim"),
        ("balancer/version_balancer", "Ipv4>::prefetch_new_flows"),
        ("balancer/version_balancer", "Ipv6>::prefetch_new_flows"),
    ],
)
def test_opening_and_expiring_flows_keep_their_prefetches(source, function):
    code = execute("objdump", "-dC", BUILD / f"obj/product/lib/{source}.o").stdout
    bodies = re.findall(rf"^\w+ <[^\n]*{function}\(.*?(?:\n\n|\Z)", code, re.M | re.S)
    assert "\tprefetcht0 " in "".join(bodies)
