"""The manual's NPF command, between two emulated servers over SSH."""

import csv
import json
import socket
from contextlib import ExitStack

from cabled import write_trace
from emulated_server import PATIENCE, Nic, emulated_server, in_server_test
from support import BUILD, CLICK_PREFIX, examples, execute

pytestmark = in_server_test

_LOG_IN = """
ip address add 192.0.2.{number}/24 dev eth0; ip link set eth0 up
printf '192.0.2.1 left\\n192.0.2.2 right\\n127.0.0.1 localhost\\n' >/etc/hosts
printf 'root::0:0::/root:/bin/bash\\nsshd::99:99::/:/bin/false\\n' >/etc/passwd
echo 'root ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers; install -m 4755 /usr/bin/sudo /usr/local/bin
mkdir -p /run/sshd /root/.ssh; mount -t tmpfs -o mode=700 none /root/.ssh
install -m 600 {key} /root/.ssh/id_ed25519; cp {key}.pub /root/.ssh/authorized_keys
/usr/sbin/sshd -f /dev/null -h /root/.ssh/id_ed25519 -o StrictModes=no \\
    -o 'Subsystem sftp /usr/lib/openssh/sftp-server'
cp trace.pcap /var/tmp/campus.pcap
"""


def test_the_manuals_npf_command_runs_between_two_servers(tmp_path):
    key = tmp_path / "key"
    execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    with ExitStack() as stack:
        cable, management = (list(map(stack.enter_context, socket.socketpair())) for _ in range(2))
        servers = []
        for end, name in enumerate(("left", "right")):
            (tmp_path / name).mkdir()
            nics = {"port": Nic("igb", 1, cable[end]), "login": Nic("virtio", 0, management[end])}
            servers.append(stack.enter_context(emulated_server(tmp_path / name, nics)))
            servers[end].bind("port")
            write_trace(servers[end])
            servers[end].run(_LOG_IN.format(number=end + 1, key=key))

        (script,) = examples("docs/testbed.md")
        variables = (
            f"PREFIX={BUILD} CLICK={CLICK_PREFIX}/bin/click RATE=1kpps DURATION=1 SETTLE=0.5"
        )
        for old, new in {
            "-l 1-8": "-l 1",
            "0000:17:00.0": servers[0].addresses["port"],
            "/usr/local": str(BUILD),
            "seq 9": "seq 1",
            "SENDERS=4": variables,
            "--env ": "--env DUT_SETTINGS ",
        }.items():
            assert old in script
            script = script.replace(old, new)
        settings = f"export PATH=$PATH:{BUILD}/npf/bin DUT_SETTINGS=SIMULATE=8"
        servers[0].start(f"{settings}\n{script}").wait(patience=5 * PATIENCE)

    with (tmp_path / "left/latency.csv").open() as table:
        rows = {row["ARM"]: row for row in csv.DictReader(table)}
    assert sorted(rows) == ["nearest", "stock", "stock-again"]
    for row in rows.values():
        assert float(row["y_SENT"]) == float(row["y_DUT_SENT"]) == float(row["y_RECEIVED"]) > 0
    assert float(rows["nearest"]["y_DUT_PLACED_FRACTION"]) == 1
    result = json.loads((tmp_path / "left/latency-report/result.json").read_text())
    assert "The method of the slice map was simulated." in result["notes"]
