"""A router that a test drives through its ControlSocket."""

import socket
import subprocess
import time
from contextlib import contextmanager

from support import click_command, click_environment


@contextmanager
def router(configuration, folder):
    """Yields the process, and a function that sends it a command of ControlSocket's."""
    command = [*click_command(configuration), "--allow-reconfigure", "--unix-socket=control"]
    with (
        subprocess.Popen(command, cwd=folder, env=click_environment(folder)) as click,
        socket.socket(socket.AF_UNIX) as stream,
    ):
        try:
            while stream.connect_ex(str(folder / "control")):
                assert click.poll() is None
                time.sleep(0.02)
            stream.settimeout(60)
            lines = stream.makefile()
            lines.readline()

            def ask(request):
                stream.sendall(request.encode())
                answer = lines.readline()
                assert answer.startswith("200"), answer + "".join(lines.readline() for _ in "ab")
                return lines.read(int(lines.readline().split()[1])) if "READ" in request else ""

            yield click, ask
        finally:
            click.kill()
