"""`nearslice run --metron`: an agent and a chain that last as long as the job."""

import re
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import installation, process
from ..errors import CommandError
from ..hosts.replay import Replay
from ..terminal import note
from . import deployment
from .agent import Agent
from .driver import TIMEOUT_SECONDS, Driver

_STOP_SECONDS = 30


@contextmanager
def _agent(folder: Path, *options: object) -> Iterator[str]:
    """Gives its address. Its own files go in `folder`, in case it has to be killed."""
    command = [installation.COMMAND, "metron", "agent", "--listen=127.0.0.1:0", *options]
    with (
        (folder / "log").open("w+") as log,
        process.start(command, log, {"TMPDIR": str(folder)}, subprocess.PIPE) as agent,
    ):
        try:
            assert agent.stdout
            if not (ready := re.match(r"Listening on (\S+),", agent.stdout.readline())):
                log.seek(0)
                raise CommandError(log.read().rpartition("nearslice: ")[2].strip())
            yield ready[1]
        finally:
            agent.terminate()
            with suppress(subprocess.TimeoutExpired):
                agent.wait(_STOP_SECONDS)
            agent.kill()


@contextmanager
def deployed(options: Namespace, replay: Replay) -> Iterator[Driver]:
    """The generator reaches the chain over memif."""
    (chain,), (placement,) = replay.chains, replay.placements
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        memif = f"net_memif0,socket={scratch}/memif,socket-abstract=no,role="
        own = [f"--device={memif}server", f"--cpus={replay.cpus[1]}", f"--placement={placement}"]
        own += [f"--profile={options.profile}"] * bool(options.profile)
        with _agent(Path(scratch), *own) as address:
            agent = Agent(address, TIMEOUT_SECONDS)
            wanted = {"id": options.id, "chain": chain.name, "set": chain.parameters.items()}
            wanted |= {"routes": options.routes, "nic": None, "cpus": 1, "max_cpus": 1}
            deployment.deploy(agent, Namespace(**wanted, no_offload=True))
            note(f"Started an agent on CPU {replay.cpus[1]}, and deployed {chain.name} on it.")
            yield Driver(agent, options.id, f"{memif}client")
