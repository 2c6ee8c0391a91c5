"""Shares the agent's NICs and cores among chains, and takes them back from those that end."""

from http import HTTPStatus

from ..errors import CommandError
from ..terminal import note, warn
from .chain import Chain, Request
from .primary import Primary, Settings
from .refusal import RefusalError


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.primary = Primary(settings)
        self.chains: dict[str, Chain] = {}  # one that has died stays until it is replaced
        self._has_leaked = False

    def running(self) -> list[Chain]:
        return [chain for chain in self.chains.values() if chain.failure is None]

    def find(self, chain_id: str) -> Chain:
        if chain_id not in self.chains:
            raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no chain {chain_id!r}")
        return self.chains[chain_id]

    def find_running(self, chain_id: str) -> Chain:
        if failure := self.find(chain_id).failure:
            raise RefusalError(HTTPStatus.GONE, failure)
        return self.chains[chain_id]

    def _free_cores(self, request: Request) -> list[int]:
        free = list(range(len(self.settings.cpus)))
        for chain in self.running():
            other = chain.request
            if other.id == request.id or set(other.nics) & set(request.nics):
                cause = f"chain {other.id} is on {', '.join(other.nics)} already: delete it first"
                raise RefusalError(HTTPStatus.CONFLICT, cause)
            free = [core for core in free if core not in chain.cores]
        if len(free) < request.max_cpus:
            cause = f"the chain needs {request.max_cpus} cores, and {len(free)} are free"
            raise RefusalError(HTTPStatus.CONFLICT, f"{cause}: ask for fewer")
        return free[: request.max_cpus]

    def deploy(self, requests: list[Request]) -> None:
        """Starts all of them or none."""
        for number, request in enumerate(requests):
            try:
                chain = Chain(request, self._free_cores(request), self.settings, self.primary)
            except RefusalError as refusal:
                self._has_leaked |= refusal.http_status != HTTPStatus.CONFLICT
                for started in requests[:number]:
                    self.delete(started.id)
                raise
            self.chains = {
                chain_id: other
                for chain_id, other in self.chains.items()
                if not set(other.request.nics) & set(request.nics)
            } | {request.id: chain}
            note(f"Deployed chain {request.id} on {', '.join(request.nics)}.")

    def delete(self, chain_id: str) -> None:
        chain = self.find(chain_id)
        del self.chains[chain_id]
        if chain.failure is None:
            self._has_leaked |= not chain.end() or self.primary.is_short_of_mbufs()
        note(f"Deleted chain {chain_id}.")

    def check(self) -> None:
        """Notices the chains that have died. Raises CommandError if the primary process has."""
        if failure := self.primary.router.failure():
            raise CommandError(failure)
        for chain in self.running():
            if failure := chain.router.failure():
                warn(failure)
                chain.failure, self._has_leaked = failure, True
                chain.end()

        # Nothing else gets back every buffer, table and lock of a dead process, from every driver.
        if self._has_leaked and not self.running():
            self.primary.router.stop()
            self.primary, self._has_leaked = Primary(self.settings), False
            note("Restarted the primary process, and so recovered all buffers.")

    def close(self) -> None:
        for chain in self.running():
            chain.router.stop()
        self.primary.router.stop()
