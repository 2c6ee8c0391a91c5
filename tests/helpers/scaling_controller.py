"""Scales the deployed chain to 1, 2 and 1 cores under traffic, and prints what it saw as JSON.

It is one program, as the emulated server takes long to start one while its CPUs poll.
"""

import json

from cli.metron.agent import Agent
from cli.metron.deployed import Deployed

PACKETS_IN_A_PASS = 400

chain = Deployed(Agent("127.0.0.1:8080", timeout=170), "nearslice")
print("ready", flush=True)
stages = []
for cores in (1, 2, 1):
    chain.scale(cores)
    before = now = chain.received()
    while min(now[core] - before[core] for core in range(cores)) <= PACKETS_IN_A_PASS:
        now = chain.received()
    tables = (chain.read(f"slave/chain/{name}.table").splitlines() for name in ("nat", "lb"))
    stages.append(
        {
            "receiving": [count > earlier for count, earlier in zip(now, before, strict=True)],
            "flows": [sorted(line.rsplit(" ", 2)[0] for line in table) for table in tables],
        }
    )
print(json.dumps({"stages": stages, "dropped": chain.dropped()}))
