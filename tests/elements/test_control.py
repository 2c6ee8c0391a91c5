"""The commands of docs/control.md, sent to a running router."""

import re
import time

from control import router
from support import examples, needs_click


@needs_click
def test_the_manual_changes_the_rate_pauses_and_swaps(trace, tmp_path):
    configuration, _, changes, swap = examples("docs/control.md")
    (tmp_path / "campus.pcap").symlink_to(trace)
    with router(configuration, tmp_path) as (_, ask):

        def read(handler):
            return ask(f"READ {handler}\n")

        def await_packets(count):
            while int(read("meter.count")) < count:
                time.sleep(0.005)

        await_packets(2000)
        *_, flows = (ask(f"{line}\n") for line in changes.splitlines())
        assert (read("gen.rate"), read("gen.active")) == ("250kpps", "false")
        assert int(read("gen.count")) - int(read("meter.count")) >= 2000
        assert read("meter.lost") == "0" != flows

        hotconfig, count_flows, resume = re.split(r"(?<=\n)(?=READ|WRITE)", swap)
        ask(hotconfig)
        while "carried\n" not in read("list"):
            time.sleep(0.005)
        assert ask(count_flows) == flows
        ask(resume)
        await_packets(1)
