"""A real agent on loopback, whose one device is by default the server's end of a memif link."""

import base64
import http.client
import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import huge_pages
from support import COMMAND, CPUS, nearslice


class RunningAgent:
    def __init__(self, process, folder):
        self.process, self.log = process, folder / "agent.log"
        self.peer = f"net_memif0,role=client,socket={folder}/memif,socket-abstract=no"
        ready = re.match(r"Listening on (\S+), with the secret in (.*)", process.stdout.readline())
        assert ready, self.log.read_text()
        self.address, self.secret_file = ready[1], Path(ready[2])
        self.secret = self.secret_file.read_text().strip()

    def connect(self):
        return http.client.HTTPConnection(self.address, timeout=60)

    def headers(self, password=True):
        password = self.secret if password is True else password
        credentials = base64.b64encode(f"onos:{password}".encode()).decode()
        return {"Authorization": f"Basic {credentials}"} if password else {}

    def ask(self, method, path, body=None, password=True):
        """Returns the status and the text of the answer."""
        connection, text = self.connect(), json.dumps(body) if type(body) is dict else body
        connection.request(method, path, text, self.headers(password))
        response = connection.getresponse()
        answer = response.status, response.read().decode()
        connection.close()
        return answer

    def get(self, path):
        status, text = self.ask("GET", f"/metron/{path}")
        assert status == 200, text
        return json.loads(text)

    def post(self, path, body):
        assert self.ask("POST", f"/metron/{path}", body) == (200, "success")

    def deploy(self, *options, status=0):
        return nearslice("metron", "deploy", "--agent", self.address, *options, status=status)

    def processes(self):
        """Its primary, and then its chains."""
        return huge_pages.children(self.process.pid)


@contextmanager
def running_agent(folder, *options, device=None, **environment):
    command = [COMMAND, "metron", "agent", "--listen=127.0.0.1:0", f"--cpus={CPUS[0]},{CPUS[1]}"]
    device = device or f"net_memif0,role=server,socket={folder}/memif,socket-abstract=no"
    with (
        huge_pages.reserved(),
        (folder / "agent.log").open("w") as log,
        subprocess.Popen(
            [*command, f"--device={device}", *map(str, options)],
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | {name: str(value) for name, value in environment.items()},
        ) as process,
    ):
        try:
            yield RunningAgent(process, folder)
        finally:
            process.terminate()
