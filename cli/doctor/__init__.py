"""What `nearslice doctor` checks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    remedy: str


def check(name: str, ok: object, detail: str, remedy: str) -> Check:
    return Check(name, bool(ok), detail, "" if ok else remedy)
